/* Checks a command buffer in memory, as a driver's own test would. */
#include <pm4kit/decode.h>

#include <stdio.h>

int main(void)
{
    /* SET_SH_REG has two values, but its count allows for one. */
    static const uint32_t ib[] = {0xC0017600, 0x240, 0x200000, 0x8000, 0xC0031502, 16, 1, 1, 1};
    struct pm4k_error error;
    struct pm4k_capture *capture = NULL;
    struct pm4k_findings *findings = NULL;
    enum pm4k_status status = pm4k_capture_of_bytes(ib, sizeof ib, pm4k_chip_find("navi31"),
                                                    PM4K_ENGINE_COMPUTE, &capture, &error);
    if (status == PM4K_OK)
        status = pm4k_findings_new(pm4k_packet_rule, "ib", &findings, &error);
    if (status == PM4K_OK)
        status = pm4k_validate(capture, NULL, findings, NULL, &error);
    if (status != PM4K_OK)
        fprintf(stderr, "%s\n", error.message);

    const struct pm4k_finding *finding;
    for (size_t i = 0; findings && (finding = pm4k_findings_at(findings, i)); i++)
        printf("dword %lld: %s [%s]\n", (long long)finding->place.position, finding->message,
               finding->rule->name);
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
    return status != PM4K_OK;
}
