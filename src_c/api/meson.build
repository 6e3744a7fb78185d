core_sources += files('auto.c', 'encode.c', 'fit.c', 'margin.c', 'margin_fit.c', 'sfm.c', 'table.c')
