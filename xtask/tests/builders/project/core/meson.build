scale = shared_library(
  'scale',
  'scale.cpp',
  cpp_args: '-DFACTOR=' + get_option('FACTOR'),
  dependencies: dependency('OpenCL'),
  version: '1.2.3',
  install: true,
)
install_headers('scale.h')
