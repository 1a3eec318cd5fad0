file_libraries = [
  dependency('libzstd', version: '>= 1.4.0'),
  dependency('libcbor'),
  dependency('yaml-0.1'),
  dependency('yajl', version: '>= 2.0'),
  dependency('zlib', version: '>= 1.2.9'),
]

subdir('tables')
subdir('model')
subdir('read')
subdir('write')
