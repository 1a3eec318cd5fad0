encode_sources = files(
  'asm/assembler.c',
  'asm/encode_packet.c',
  'asm/lexer.c',
  'asm/output.c',
  'asm/parse_packet.c',
  'asm/parse_value.c',
  'emit/descriptor.c',
  'emit/emit.c',
  'emit/files.c',
  'emit/pmc.c',
  'emit/sample_files.c',
  'emit/spm_gfx9.c',
  'emit/spm_rdna.c',
  'emit/stream_builder.c',
  'events/parse.c',
  'events/schedule.c',
  'plan/explain.c',
  'plan/options.c',
  'plan/passes.c',
  'plan/placement.c',
  'plan/planner.c',
  'plan/requests.c',
  'plan/samples.c',
  'plan/slots.c',
  'plan/warnings.c',
)

encode_include = include_directories('include')
encode_library = static_library('encode', encode_sources,
  include_directories: encode_include,
  implicit_include_directories: false,
  dependencies: formats_dep,
)
encode_dep = declare_dependency(
  include_directories: encode_include,
  link_with: encode_library,
  dependencies: formats_dep,
)
