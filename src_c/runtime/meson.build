core_sources += files('context.c', 'parallel.c', 'pool.c', 'rows.c', 'scope.c')
kernel_sources += files('math_kernels.c')
