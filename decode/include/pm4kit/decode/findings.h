/* The result of a validator: a list of findings of bounded size, in which repeats are counted. */
#ifndef PM4KIT_DECODE_FINDINGS_H
#define PM4KIT_DECODE_FINDINGS_H

#include <pm4kit/diagnostic.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* The description of a rule. Rules are constants with static lifetime. */
struct pm4k_rule {
    const char *name;            /* stable, such as "packet-length" */
    const char *summary;         /* what it reports, in lower case, in about 55 characters */
    const char *explanation;     /* one paragraph without line breaks: the reason and the remedy */
    const char *reference;       /* the source of the hardware facts; may be NULL */
    enum pm4k_severity severity; /* the highest severity that it reports */
    bool off_by_default;
    enum pm4k_hint hint; /* the setting that the explanation refers to, if any */
};

/* A validator's rules: returns the rule at `index`, or NULL past the last. */
typedef const struct pm4k_rule *pm4k_rule_list(size_t index);

/* Finds a rule by name, ignoring case. The error suggests the closest name. */
enum pm4k_status pm4k_rule_find(pm4k_rule_list *rules, const char *name,
                                const struct pm4k_rule **rule, struct pm4k_error *error);

/* The list owns the finding and its strings. */
struct pm4k_finding {
    const struct pm4k_rule *rule;
    enum pm4k_severity severity;
    struct pm4k_location place; /* of the first occurrence */
    const char *message;        /* the expected and the actual value; may quote the input */
    const char *cause;          /* the likely cause; may be NULL */
    enum pm4k_hint hint;        /* applies to `cause`, or to `message` if there is no cause */
    uint64_t count;             /* the number of occurrences */
    int64_t last_unit;          /* the location of the last occurrence */
    int64_t last_position;
    bool is_mixed; /* the list was full, so `count` includes other findings of the rule */
};

/* The number of distinct findings that a list stores for each rule and severity. */
#define PM4K_FINDINGS_PER_RULE 100

struct pm4k_findings;

/* Creates an empty list for the input called `name`, which is copied. */
enum pm4k_status pm4k_findings_new(pm4k_rule_list *rules, const char *name,
                                   struct pm4k_findings **findings, struct pm4k_error *error);
void pm4k_findings_free(struct pm4k_findings *findings);

/* A disabled rule adds no findings. Call this before validating. */
void pm4k_findings_enable(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                          bool is_enabled);

/* Returns the findings in the order in which they were added; NULL past the last. */
const struct pm4k_finding *pm4k_findings_at(const struct pm4k_findings *findings, size_t index);

/* Returns the number of occurrences of one severity, repeats included. */
uint64_t pm4k_findings_total(const struct pm4k_findings *findings, enum pm4k_severity severity);

/* A rule that could not check some or all of the input. */
struct pm4k_skipped_rule {
    const struct pm4k_rule *rule;
    const char *reason; /* a constant that follows "because" */
    enum pm4k_hint hint;
};

/* Returns skipped rule number `index`, or NULL past the last. */
const struct pm4k_skipped_rule *pm4k_findings_get_skipped_rule(const struct pm4k_findings *findings,
                                                               size_t index);

/* Writes each finding as "FILE:LOCATION: error: SUBJECT: message [rule]" with its likely cause, or
 * as one line of JSON. */
void pm4k_write_findings(struct pm4k_output *output, const struct pm4k_findings *findings,
                         enum pm4k_format format);

PM4K_END_API

#endif
