project('doubler', 'c', 'cpp', version: '1.2.3', license: 'MIT')

subdir('core')
executable('doubler', 'main.c', link_with: scale, install: true)
install_subdir('data', install_dir: 'share/doubler', strip_directory: true)

reads = executable('reads', 'reads.c', link_with: scale, build_by_default: false)
test('reads', reads, args: files('data/factor.txt'))
test('refuses', reads, args: 'absent.txt', should_fail: true)
test('scripted', find_program('sh'), args: ['-c', 'echo from a script'])
