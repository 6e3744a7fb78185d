# A cross build names the target's headers, which hold its sizes of types.
numpy_headers = meson.get_external_property('numpy-include-dir', '')
if numpy_headers == ''
  numpy_headers = run_command(
    python, '-c', 'import numpy; print(numpy.get_include())', check: true,
  ).stdout().strip()
endif

foreach name : [
  'runtime', 'ledger', 'risk', 'gmm', 'lda', 'hmm', 'sfm', 'qp', 'margin', 'pairwise', 'graph',
  'encode', 'trees', 'ensemble', 'api',
]
  python.extension_module(
    name,
    name + '.pyx',
    dependencies: core,
    c_args: ['-isystem', numpy_headers, '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION'],
    cython_args: [
      '-I', meson.project_source_root(),
      '--module-name', 'csfm._native.' + name,
      '-Xboundscheck=False,wraparound=False,initializedcheck=False',
    ],
    limited_api: '3.11',
    install: true,
    subdir: 'csfm/_native',
  )
endforeach
