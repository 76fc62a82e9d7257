// DOT and HTML output, through Graphviz and Chromium. A test is skipped if its program is missing.
#include <string.h>

#include "tests/support/runner.h"

#define MARKUP_NAME "<b>\"x\"</b>"

static const char *write_markup_graph() {
  return write_temporary_text(
      "odd.yaml",
      "weft: 1\nname: '</title><i>t</i>'\ninputs: {'</script><i>&lt;\\N': {shape: [1, 8, 8, 16]}}\n"
      "nodes:\n"
      "- {name: '" MARKUP_NAME
      "', op: MaxPool, inputs: ['</script><i>&lt;\\N'], ksize: 2, padding: SAME, layout: nChw8c}\n"
      "- {name: __proto__, op: Gradients, inputs: ['" MARKUP_NAME
      "', '</script><i>&lt;\\N']}\n"
      "outputs: [__proto__, '" MARKUP_NAME "']\n");
}

static void require_program(const char *program) {
  if (run_shell("command -v %s", program).status) skip();
}

TEST(test_plan_markup_in_name_is_preserved) {
  assert_contains(get_checked_output(run_shell("$WEFT plan %s --explain", write_markup_graph())),
                  "\n" MARKUP_NAME ": MaxPool");
  json_t *plan =
      json_loads(get_checked_output(run_shell("$WEFT plan %s --format json", write_markup_graph())),
                 0, nullptr);
  assert_string_equal(json_string_value(json_object_get(
                          json_array_get(json_object_get(plan, "outputs"), 1), "name")),
                      MARKUP_NAME);
  json_decref(plan);
  assert_contains(get_checked_output(run_shell(
                      "$WEFT plan %s --format yaml | $WEFT plan /dev/stdin", write_markup_graph())),
                  "workspace from " MARKUP_NAME);
}

TEST(test_plan_dot_markup_in_name_is_escaped) {
  require_program("dot");
  const char *svg =
      get_checked_output(run_shell("$WEFT plan %s --format dot | dot -Tsvg", write_markup_graph()));
  assert_contains(svg, ">&lt;b&gt;&quot;x&quot;&lt;/b&gt;</text>");
  assert_contains(svg, ">&lt;/script&gt;&lt;i&gt;&amp;lt;\\N</text>");
  assert_contains(svg, "class=\"edge workspace\"");
  assert_contains(svg, "class=\"node conversion\"");
  assert_contains(svg, "nChw8c</text>");
  assert_contains(get_checked_output(run_shell("$WEFT plan %s --format html --stop-after shapes",
                                               write_markup_graph())),
                  "Gradients");
}

TEST(test_plan_html_without_graphviz_returns_error) {
  assert_exit(run_shell("PATH=/nowhere $WEFT plan %s --format html", write_markup_graph()), 1,
              "requires Graphviz");
}

// Clicks the element at the MaxPool node's center, and replaces the page's body with the results.
static const char click_script[] =
    "<script>\n"
    "const target = [...document.querySelectorAll('.node')].find(n => "
    "n.textContent.includes('MaxPool '));\n"
    "target.scrollIntoView({block: 'center', inline: 'center'});\n"
    "const at = target.getBoundingClientRect(), panel = document.getElementById('details');\n"
    "const before = panel.querySelector('h2').textContent;\n"
    "document.elementFromPoint(at.x + at.width / 2, at.y + at.height / 2)\n"
    "    .dispatchEvent(new MouseEvent('click', {bubbles: true}));\n"
    "document.body.textContent = ['FOUND', before, panel.querySelector('h2').textContent,\n"
    "    document.querySelectorAll('i, #details b, #graph b').length + ' tags',\n"
    "    document.querySelectorAll('#arena .chosen').length > 0, panel.innerText].join('|');\n"
    "</script>";

TEST(test_plan_html_node_click_shows_reasons) {
  require_program("dot");
  require_program("chromium");
  const char *page =
      get_checked_output(run_shell("$WEFT plan %s --format html --profile", write_markup_graph()));
  const char *dom = get_checked_output(
      run_shell("chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
                "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,800 --user-data-dir=%s "
                "--dump-dom file://%s",
                get_temporary_path("browser"),
                write_temporary_text("plan.html", format_text("%s%s", page, click_script))));
  assert_contains(dom, "FOUND|The slowest nodes|&lt;b&gt;\"x\"&lt;/b&gt;|0 tags|true|");
  assert_contains(dom, "pinned to {layout: nChw8c}");
  assert_contains(dom, "Candidates");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_plan_markup_in_name_is_preserved),
      cmocka_unit_test(test_plan_dot_markup_in_name_is_escaped),
      cmocka_unit_test(test_plan_html_without_graphviz_returns_error),
      cmocka_unit_test(test_plan_html_node_click_shows_reasons),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
