project('pm4kit', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c2x', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')
minimum_versions = {'gcc': '>= 16', 'clang': '>= 22'}
if cc.get_id() not in minimum_versions or not cc.version().version_compare(minimum_versions[cc.get_id()])
  error('pm4kit needs GCC 16 or Clang 22, but found @0@ @1@; set CC.'.format(cc.get_id(), cc.version()))
endif
python = import('python').find_installation()

add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DPM4KIT_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-fvisibility=hidden', '-fno-semantic-interposition',
    '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', '-Wformat-security',
  ),
  language: 'c',
)

# Private headers are included by their path from the source root.
source_root = include_directories('.')

subdir('formats')
subdir('encode')
subdir('decode')
subdir('bins')

# The installed libraries. The encoder and the decoder take public functions and table data from
# libpm4kit-formats, and link a hidden copy of its private support code.
pkgconfig = import('pkgconfig')
formats_shared = []
foreach name, library : {
  'formats': {
    'description': 'Hardware tables, model and file formats for AMD GPU command streams and counters',
    'archive': formats_library,
  },
  'encode': {
    'description': 'Turns counter configs and packet source into PM4 streams',
    'archive': encode_library,
  },
  'decode': {
    'description': 'Decodes, compares and validates PM4 streams, SPM samples and thread traces',
    'archive': decode_library,
  },
}
  shared = shared_library('pm4kit-' + name,
    objects: library['archive'].extract_all_objects(recursive: false),
    link_with: name == 'formats' ? [] : [formats_shared, formats_library],
    link_args: '-Wl,--exclude-libs,ALL',
    dependencies: [formats_dependencies, name == 'decode' ? decode_dependencies : []],
    version: meson.project_version(),
    install: true,
    install_rpath: '$ORIGIN',
  )
  # Only shared libraries are installed, so a user needs no headers of their dependencies.
  pkgconfig.generate(
    name: 'pm4kit-' + name,
    description: library['description'],
    libraries: ['-L${libdir}', '-lpm4kit-' + name],
    requires: name == 'formats' ? [] : ['pm4kit-formats'],
  )
  meson.override_dependency('pm4kit-' + name, declare_dependency(
    include_directories: include_directories('formats/include', name / 'include'),
    link_with: [shared, formats_shared],
  ))
  install_subdir(name / 'include' / 'pm4kit', install_dir: get_option('includedir'))
  if name == 'formats'
    formats_shared = shared
  endif
endforeach

install_subdir('docs', install_dir: get_option('datadir') / 'doc' / 'pm4kit')
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: get_option('datadir') / 'doc' / 'pm4kit')

if not meson.is_subproject()
  subdir('tests')
endif
