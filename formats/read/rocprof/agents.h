/* The numeric members of a rocprofv3 agent that formulas can use: those of get_agent_property() in
 * rocprofiler-sdk's evaluate_ast.cpp, followed by further topology and clock values. */
#ifndef PM4KIT_FORMATS_READ_ROCPROF_AGENTS_H
#define PM4KIT_FORMATS_READ_ROCPROF_AGENTS_H

// clang-format off
#define ROCPROF_AGENT_PROPERTIES(X) \
    X(cpu_cores_count) X(simd_count) X(mem_banks_count) X(caches_count) X(io_links_count) \
    X(cpu_core_id_base) X(simd_id_base) X(max_waves_per_simd) X(lds_size_in_kb) \
    X(gds_size_in_kb) X(num_gws) X(wave_front_size) X(array_count) X(simd_arrays_per_engine) \
    X(cu_per_simd_array) X(simd_per_cu) X(max_slots_scratch_cu) X(gfx_target_version) \
    X(vendor_id) X(device_id) X(location_id) X(domain) X(drm_render_minor) X(hive_id) \
    X(num_sdma_engines) X(num_sdma_xgmi_engines) X(num_sdma_queues_per_engine) X(num_cp_queues) \
    X(max_engine_clk_ccompute) \
    X(cu_count) X(num_xcc) X(num_shader_banks) X(cu_per_engine) X(max_waves_per_cu) \
    X(max_engine_clk_fcompute)
// clang-format on

#define ROCPROF_PROPERTY_ENUMERATOR(name) ROCPROF_PROPERTY_##name,
enum rocprof_property {
    ROCPROF_AGENT_PROPERTIES(ROCPROF_PROPERTY_ENUMERATOR) ROCPROF_PROPERTY_COUNT
};

#endif
