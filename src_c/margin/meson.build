core_sources += files(
  'annealing.c', 'balance.c', 'brackets.c', 'companion.c', 'efficient.c', 'fit.c', 'functions.c',
  'geometry.c', 'groups.c', 'joint.c', 'outliers.c', 'plan.c', 'samples.c', 'sequential.c',
  'spaces.c', 'start.c', 'tasks.c', 'training.c',
)
kernel_sources += files('joint_kernels.c')
