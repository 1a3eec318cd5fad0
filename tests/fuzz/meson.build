fuzz_sources = files(
  'events.c',
  'diff.c',
  'draws.c',
  'dump.c',
  'captures.c',
  'validate.c',
  'assembler.c',
  'config.c',
  'recover.c',
  'replay.c',
  'samples.c',
  'profiler.c',
  'traces.c',
  'main.c',
)

# `./run fuzz` sets this flag. Any other build gets a program that only replays files.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', fuzz_sources,
    c_args: '-DWITH_LIBFUZZER',
    link_args: '-fsanitize=fuzzer',
    dependencies: all_libraries,
  )
else
  executable('fuzz', fuzz_sources, dependencies: all_libraries)
endif
