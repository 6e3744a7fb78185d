core_sources += files('boosting.c', 'forest.c', 'tree.c', 'walk.c')
kernel_sources += files('walk_kernels.c')
