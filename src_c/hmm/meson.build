core_sources += files('fit.c', 'passes.c', 'source.c')
kernel_sources += files('hmm_kernels.c')
