/* The HTML page: its data arrives whole, and stays data. */
#include "../../examples/preview/preview_page.h"
#include "../../examples/io/io_json.h"
#include "../test.h"

static io_bytes written(const preview_page *page) {
    const char *path = test_scratch("index.html");
    io_bytes html;
    CHECK_OK(preview_write_page(path, page, &test_error));
    CHECK_OK(io_read_file(path, &html, &test_error));
    return html;
}

/* As a browser does, this ends the data at the first closing tag. */
static io_json data_of(const io_bytes *html) {
    const char *start = strstr((const char *)html->data, "id='shot'>");
    CHECK(start);
    start = strchr(start, '>') + 1;
    io_json data;
    CHECK_OK(io_json_parse(start, (size_t)(strstr(start, "</") - start), "page", &data, &test_error));
    return data;
}

static const io_json *first_of(const io_json *data, const char *list) {
    return io_json_at(io_json_get(data, list), 0);
}

TEST(figures, "unit/preview/page-holds-frames-and-figures") {
    const char *pictures[] = {"a.png", "b.png", "c.png"};
    const double mass[] = {0.5, NAN, 2};
    const preview_series series = {"Mass", "kg", NULL, mass};
    const preview_page page = {.frame_count = 3,
                               .first_frame = -1,
                               .frame_rate = 29.97,
                               .pictures = pictures,
                               .series = &series,
                               .series_count = 1};
    io_bytes html = written(&page);
    io_json data = data_of(&html);
    CHECK_NEAR(io_json_number(io_json_get(&data, "first"), 0), -1, 0);
    CHECK_NEAR(io_json_number(io_json_get(&data, "rate"), 0), 29.97, 1e-9);
    CHECK(io_json_count(io_json_get(&data, "pictures")) == 3);
    const io_json *values = io_json_get(first_of(&data, "series"), "values");
    CHECK(io_json_at(values, 1)->kind == IO_JSON_NULL && io_json_number(io_json_at(values, 2), 0) == 2);
    CHECK(!strstr((const char *)html.data, "http") && !strstr((const char *)html.data, "fetch"));
    io_json_free(&data);
    io_bytes_free(&html);
}

TEST(hostile, "unit/preview/page-keeps-names-as-text") {
    const char *name = "</ScRiPt><marquee>\"'\\ &amp; <!-- %s\n";
    const double value = 1;
    const preview_series series = {name, name, name, &value};
    const preview_fact fact = {name, name, name};
    const preview_link link = {name, name};
    const preview_page page = {name, name, 1, 1, 24, &name, &series, 1, &fact, 1, &name, 1, &link, 1, NULL};
    io_bytes html = written(&page);
    const char *markup[] = {"</ScRiPt", "<marquee", "<!--", "innerHTML"};
    for (int i = 0; i < 4; i++) CHECK(!strstr((const char *)html.data, markup[i]));
    io_json data = data_of(&html);
    const io_json *texts[] = {io_json_get(&data, "title"),
                              first_of(&data, "pictures"),
                              first_of(&data, "warnings"),
                              io_json_get(first_of(&data, "series"), "unit"),
                              io_json_get(first_of(&data, "facts"), "value"),
                              io_json_get(first_of(&data, "links"), "path")};
    for (int i = 0; i < 6; i++) CHECK(strcmp(io_json_text(texts[i], ""), name) == 0);
    io_json_free(&data);
    io_bytes_free(&html);
}

TEST(refused, "unit/preview/page-refuses-bad-rate-and-path") {
    preview_page page = {.frame_rate = 0};
    CHECK_FAILS(preview_write_page(test_scratch("index.html"), &page, &test_error), "frame_rate is 0");
    page.frame_rate = 24;
    CHECK_FAILS(preview_write_page(test_scratch("missing/index.html"), &page, &test_error), "cannot write");
}
