project('platforms', 'c')

executable('platforms', 'main.c', 'count.c', dependencies: dependency('OpenCL'), install: true)
