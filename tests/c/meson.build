foreach name : [
  'runtime', 'optimize', 'gmm', 'lda', 'hmm', 'qp', 'margin', 'joint', 'pairwise', 'graph',
  'trees', 'ensemble', 'fit_margin', 'fit_sfm',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: core), timeout: 240)
endforeach
