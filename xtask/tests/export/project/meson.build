project('platforms', 'c')

# With `dirs`, Meson looks for the file itself, in the folders that the compiler lists.
if host_machine.system() != 'darwin'
  meson.get_compiler('c').find_library('OpenCL', dirs: ['/no/such/sdk/lib'])
endif

executable('platforms', 'main.c', 'count.c', dependencies: dependency('OpenCL'), install: true)
