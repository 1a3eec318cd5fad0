#include "junit.h"

#include "formats/base/io/output.h"

static void write_attribute(struct pm4k_output *output, const char *name, const char *value)
{
    pm4k_output_printf(output, " %s=\"", name);
    pm4k_output_html_text(output, value);
    pm4k_output_string(output, "\"");
}

static void write_case(struct pm4k_output *output, const char *suite_name,
                       const struct pm4k_junit_case *test_case)
{
    static const struct {
        char element[12];
        char message[40];
    } results[] = {[PM4K_JUNIT_PASSED] = {"system-out", ""},
                   [PM4K_JUNIT_FAILURE] = {"failure", "findings or differences"},
                   [PM4K_JUNIT_ERROR] = {"error", "the check could not run"}};
    const char *element = results[test_case->result].element;
    pm4k_output_string(output, "    <testcase");
    write_attribute(output, "classname", suite_name);
    write_attribute(output, "name", test_case->name);
    pm4k_output_printf(output, ">\n      <%s", element);
    if (test_case->result != PM4K_JUNIT_PASSED)
        write_attribute(output, "message", results[test_case->result].message);
    pm4k_output_string(output, ">");
    pm4k_output_html_lines(output, test_case->text);
    pm4k_output_printf(output, "</%s>\n    </testcase>\n", element);
}

void pm4k_write_junit(struct pm4k_output *output, const char *suite_name,
                      const struct pm4k_junit_case *cases, size_t case_count)
{
    size_t result_counts[PM4K_JUNIT_ERROR + 1] = {};
    for (size_t i = 0; i < case_count; i++)
        result_counts[cases[i].result]++;
    pm4k_output_string(output,
                       "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite");
    write_attribute(output, "name", suite_name);
    pm4k_output_printf(output, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"0\">\n",
                       case_count, result_counts[PM4K_JUNIT_FAILURE],
                       result_counts[PM4K_JUNIT_ERROR]);
    for (size_t i = 0; i < case_count; i++)
        write_case(output, suite_name, &cases[i]);
    pm4k_output_string(output, "  </testsuite>\n</testsuites>\n");
}
