# Each folder adds its plain sources to core_sources and its *_kernels.c to kernel_sources.
core_sources = []
kernel_sources = []
foreach folder : [
  'runtime', 'optimize', 'risk', 'gmm', 'lda', 'hmm', 'pairwise', 'qp', 'margin', 'graph',
  'encode', 'trees', 'ensemble', 'api',
]
  subdir(folder)
endforeach

compiler = meson.get_compiler('c')
core_includes = include_directories('.', '../csfm/capi')
core_args = ['-D_DEFAULT_SOURCE', '-fopenmp-simd', '-fno-math-errno', '-fno-trapping-math']
core_links = [compiler.find_library('m', required: false)]
if compiler.get_argument_syntax() != 'gcc'
  error('csfm needs GCC or Clang, for their vector extensions. On Windows, use MinGW-w64.')
endif
if host_machine.system() == 'windows'
  core_sources += files('runtime/system_windows.c')
  # So that a wheel needs none of the compiler's DLLs.
  core_links += declare_dependency(link_args: '-static')
  if compiler.get_id() == 'gcc'
    # GCC spills wide vectors to a stack that it aligns to 16 bytes only (its bug 54412).
    core_args += '-Wa,-muse-unaligned-vector-move'
  endif
else
  core_sources += files('runtime/system_posix.c')
  core_links += dependency('threads')
endif

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and compiler.links(
  'int main(void) { return __builtin_cpu_supports("avx512vl"); }',
  name: 'run-time choice of instruction sets',
)
  core_args += '-DCSFM_X86_LEVELS'
  # Just the features that runtime/context.c tests for.
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mbmi2']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512cd', '-mavx512dq', '-mavx512vl']
  instruction_sets += {'avx2': avx2, 'avx512': avx2 + avx512 + ['-mprefer-vector-width=512']}
endif

kernel_libraries = []
foreach name, flags : instruction_sets
  kernel_libraries += static_library(
    'kernels_' + name,
    kernel_sources,
    c_args: core_args + flags + ['-ffp-contract=fast', '-DCSFM_ISA_SUFFIX=' + name],
    include_directories: core_includes,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

core = declare_dependency(
  link_with: static_library(
    'csfm',
    core_sources,
    c_args: core_args,
    link_whole: kernel_libraries,
    include_directories: core_includes,
    dependencies: core_links,
    gnu_symbol_visibility: 'hidden',
  ),
  compile_args: core_args,
  include_directories: core_includes,
  dependencies: core_links,
)
