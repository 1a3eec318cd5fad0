decode_include = include_directories('include')
decode_sources = files(
  'event_value.c',
  'walk/filter.c',
  'walk/stats.c',
  'walk/evidence.c',
  'walk/framing.c',
  'walk/infer.c',
  'walk/resync.c',
  'walk/targets.c',
  'walk/walker.c',
  'rules/dispatch.c',
  'rules/engines.c',
  'rules/events.c',
  'rules/fields.c',
  'rules/flow.c',
  'rules/form.c',
  'rules/framing.c',
  'rules/operands.c',
  'rules/perfmon.c',
  'rules/registers.c',
  'rules/registry.c',
  'rules/rule.c',
  'rules/validate.c',
  'rules/work.c',
  'state/apply.c',
  'state/snapshot.c',
  'state/store.c',
)

decode_library = static_library('decode', decode_sources,
  include_directories: decode_include,
  dependencies: [model_dep, threads],
)
decode_dep = declare_dependency(
  include_directories: decode_include,
  link_with: decode_library,
  dependencies: [model_dep, threads],
)
