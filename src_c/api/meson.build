core_sources += files(
  'auto.c', 'encode.c', 'fit.c', 'fit_generative.c', 'fit_sfm.c', 'margin.c', 'margin_fit.c',
  'sfm.c', 'table.c',
)
