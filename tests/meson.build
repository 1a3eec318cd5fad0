# A disabler omits only the targets that use it, so a build needs no test framework.
criterion = dependency('criterion', required: false, disabler: true)
pytest = find_program('pytest-3', required: false, disabler: true)

test_arguments = [
  '-DFIXTURES="@0@/"'.format(meson.project_source_root() / 'fixtures'),
  '-DSHARED="@0@/"'.format(meson.project_source_root() / '..' / 'shared'),
]

# Criterion runs each test in a child, and ignores a sanitizer report unless the child aborts.
test_environment = {
  'PYTHONDONTWRITEBYTECODE': '1',
  'PM4KIT_BUILD': meson.project_build_root(),
  'ASAN_OPTIONS': 'abort_on_error=1:halt_on_error=1',
  'UBSAN_OPTIONS': 'abort_on_error=1:halt_on_error=1:print_stacktrace=1',
}

unit = executable('unit',
  files(
    'unit/events.c',
    'unit/report.c',
    'unit/assembler.c',
    'unit/captures.c',
    'unit/diff_align.c',
    'unit/diff_mutations.c',
    'unit/diff_packets.c',
    'unit/diff_properties.c',
    'unit/diff_state.c',
    'unit/diff_support.c',
    'unit/planner.c',
    'unit/random_config.c',
    'unit/recover.c',
    'unit/validate.c',
    'unit/pack.c',
    'unit/packet_builder.c',
    'unit/tables.c',
    'unit/traces.c',
    'unit/memory.c',
    'unit/replay.c',
    'unit/state.c',
    'unit/samples.c',
    'unit/support.c',
  ),
  c_args: test_arguments,
  dependencies: [all_libraries, criterion],
)
test('unit', unit, env: test_environment, timeout: 600)

# The manual's example programs, with the libraries that each may use.
examples = []
foreach name, libraries : {
  'assemble': [encode_dep],
  'build_packets': [encode_dep, decode_dep],
  'read_samples': [decode_dep],
  'encode_counters': [encode_dep],
  'validate': [decode_dep],
  'diff': [decode_dep],
  'replay': [decode_dep],
  'round_trip': [encode_dep, decode_dep],
}
  examples += executable('example-' + name, '..' / 'docs' / 'examples' / name + '.c', dependencies: libraries)
endforeach

faults = shared_module('faults', 'faults/preload.c', override_options: ['b_sanitize=none'])

mock_device = shared_module('mock-device', 'record/mock_device.c',
  dependencies: drm_headers,
  override_options: ['b_sanitize=none'],
)

subdir('fuzz')
subdir('bench')

test('cli', pytest,
  args: ['--numprocesses=auto', '--quiet', meson.current_source_dir() / 'cli'],
  depends: [tools, examples, faults, mock_device],
  env: test_environment,
  is_parallel: false,
  workdir: meson.project_source_root(),
  timeout: 900,
)
