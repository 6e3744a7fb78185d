core_sources += files('eigen.c', 'lbfgs.c')
kernel_sources += files('vector_kernels.c')
