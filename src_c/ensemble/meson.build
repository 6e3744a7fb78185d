core_sources += files('link.c', 'term.c')
