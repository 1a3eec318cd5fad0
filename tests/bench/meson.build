# Programs that time the libraries or make inputs, each from the C file of its name.
bench_programs = [
  'plan_counters',
  'libpfm4',
  'event_encode',
]

bench_targets = []
foreach name : bench_programs
  bench_targets += executable(name, name + '.c', dependencies: all_libraries)
endforeach
