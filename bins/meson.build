# The tools link the libraries statically: they start faster and run from anywhere.
all_libraries = [encode_dep, decode_dep]

cli_library = static_library('cli',
  files(
    'cli/capture_options.c',
    'cli/engine_options.c',
    'cli/cli.c',
    'cli/config_file.c',
    'cli/contents.c',
    'cli/counter_diff.c',
    'cli/descriptors.c',
    'cli/comparison_options.c',
    'cli/directories.c',
    'cli/help.c',
    'cli/hints.c',
    'cli/messages.c',
    'cli/options.c',
    'cli/output_guard.c',
    'cli/profile_options.c',
    'cli/recording_options.c',
    'cli/test_report.c',
    'cli/trace_options.c',
    'cli/validate_options.c',
    'cli/walk.c',
  ),
  dependencies: all_libraries,
)

# The preload library runs inside other programs, so it has no sanitizer runtime.
drm_headers = dependency('libdrm').partial_dependency(compile_args: true)
preload_directory = get_option('libdir') / 'pm4kit'
preload_library = shared_module('pm4kit-record',
  files('record/connection.c', 'record/preload.c'),
  include_directories: [source_root, include_directories('../formats/include')],
  dependencies: drm_headers,
  override_options: ['b_sanitize=none'],
  install: true,
  install_dir: preload_directory,
)

record_library = static_library('record',
  files(
    'record/address_space.c',
    'record/environment.c',
    'record/reach.c',
    'record/recorder.c',
    'record/snapshot.c',
    'record/supervisor.c',
  ),
  c_args: [
    '-DPRELOAD_DIRECTORY="@0@"'.format(preload_directory),
    '-DPRELOAD_ABSOLUTE_DIRECTORY="@0@"'.format(get_option('prefix') / preload_directory),
  ],
  dependencies: [all_libraries, drm_headers],
)

tool_names = [
  'pm4-events',
  'pm4-dump',
  'pm4-hang',
  'pm4-diff',
  'pm4-asm',
  'pm4-encode',
  'pm4-pack',
  'pm4-record',
  'pm4-validate',
  'pmc-dump',
  'pmc-diff',
  'spm-dump',
  'spm-validate',
  'spm-diff',
  'sqtt-dump',
  'sqtt-validate',
  'sqtt-diff',
]

tools = []
foreach name : tool_names
  tool = executable(name, name + '.c',
    link_with: name == 'pm4-record' ? [record_library, cli_library] : cli_library,
    link_depends: name == 'pm4-record' ? preload_library : [],
    dependencies: all_libraries,
    install: true,
  )
  tools += tool
  if meson.can_run_host_binaries()
    custom_target(name + '-manual',
      output: [name + '.1', name + '.bash', '_' + name],
      command: [python, '-B', files('manual.py'), tool, '@OUTPUT@'],
      install: true,
      install_dir: [
        get_option('mandir') / 'man1',
        get_option('datadir') / 'bash-completion' / 'completions',
        get_option('datadir') / 'zsh' / 'site-functions',
      ],
    )
  endif
endforeach
