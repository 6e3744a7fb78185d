core_sources += files('axes.c', 'em.c', 'ensemble.c', 'map.c', 'members.c', 'scales.c', 'start.c')
kernel_sources += files('em_kernels.c', 'map_kernels.c', 'start_kernels.c', 'tile_kernels.c')
