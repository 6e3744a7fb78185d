core_sources += files('features.c', 'objective.c', 'sampler.c', 'source.c', 'table.c', 'tilt.c', 'train.c', 'vote.c')
kernel_sources += files('loss_kernels.c', 'table_kernels.c')
