generated_tables = []

# -B keeps __pycache__ out of the source tree.
generated_tables += custom_target('hardware_rows',
  output: 'hardware_rows.c',
  command: [python, '-B', files('scripts/gen_hardware.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files(
    'data/chip_groups.tsv', 'data/chips.tsv', 'data/opcodes.tsv', 'data/packets.txt',
    'data/packet_sets.tsv', 'data/sdma_opcodes.tsv', 'data/sdma_packets.txt',
    'data/aql_opcodes.tsv', 'data/aql_packets.txt', 'data/mes_opcodes.tsv', 'data/mes_packets.txt',
    'data/si_dma_opcodes.tsv', 'data/si_dma_packets.txt',
    'data/register_fields.tsv', 'data/register_marks.tsv', 'data/register_sets.tsv',
    'data/register_values.tsv', 'data/registers.tsv',
    'scripts/fields.py', 'scripts/gen_chips.py', 'scripts/gen_opcodes.py', 'scripts/gen_registers.py',
    'scripts/packet_layouts.py', 'scripts/register_sets.py', 'scripts/tablegen.py',
  ),
)

generated_tables += custom_target('cpu_event_rows',
  output: 'cpu_event_rows.c',
  command: [python, '-B', files('scripts/gen_cpu_events.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files('data/cpu_events.tsv', 'data/cpu_fields.tsv', 'data/cpu_pmus.tsv', 'scripts/tablegen.py'),
)
generated_tables += custom_target('event_rows',
  output: 'event_rows.c',
  command: [python, '-B', files('scripts/gen_events.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files(
    'data/chips.tsv', 'data/event_descriptions.tsv', 'data/events_headers.tsv', 'data/events_rocm.tsv',
    'data/events_mesa.tsv', 'data/metric_attributes.tsv', 'data/metrics.tsv', 'data/metrics_rocm.tsv',
    'data/peaks.tsv', 'data/presets.tsv', 'data/register_sets.tsv',
    'scripts/chip_sets.py', 'scripts/metric_tables.py', 'scripts/tablegen.py',
  ),
)

generated_tables += custom_target('block_rows',
  output: 'block_rows.c',
  command: [python, '-B', files('scripts/gen_blocks.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files(
    'data/chip_groups.tsv', 'data/chips.tsv', 'data/counter_blocks.tsv', 'data/counter_chips.tsv',
    'data/register_sets.tsv', 'data/registers.tsv', 'data/spm_delays.tsv',
    'scripts/register_sets.py', 'scripts/tablegen.py',
  ),
)

trace_tables = custom_target('trace_rows',
  output: ['trace_rows.c', 'trace_layouts.h'],
  command: [python, '-B', files('scripts/gen_trace.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files('data/trace_operations.tsv', 'data/trace_tokens.tsv', 'scripts/tablegen.py'),
)
generated_tables += trace_tables[0]
