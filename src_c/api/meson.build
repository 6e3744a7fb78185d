core_sources += files('auto.c', 'encode.c', 'fit.c', 'margin.c', 'sfm.c', 'table.c')
