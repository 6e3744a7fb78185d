core_sources += files('fit.c', 'gibbs.c', 'map.c', 'source.c')
kernel_sources += files('lda_kernels.c')
