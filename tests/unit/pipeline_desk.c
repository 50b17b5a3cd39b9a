#include "pipeline_desk.h"

#include "../../examples/io/io_json.h"
#include <stdarg.h>

#define SIDES 24

static void put_tyre(FILE *file) {
    fputs("point3f[] points = [", file);
    for (int i = 0; i < 2 * SIDES; i++) {
        double angle = 2 * FX_PI * (i % SIDES) / SIDES;
        fprintf(file, "(%g,%g,%g),", i < SIDES ? -0.12 : 0.12, DESK_RADIUS * cos(angle),
                DESK_RADIUS * sin(angle));
    }
    fputs("]\nint[] faceVertexCounts = [", file);
    for (int i = 0; i < SIDES; i++) fputs("4,", file);
    fprintf(file, "%d,%d]\nint[] faceVertexIndices = [", SIDES, SIDES);
    for (int i = 0; i < SIDES; i++)
        fprintf(file, "%d,%d,%d,%d,", i, (i + 1) % SIDES, SIDES + (i + 1) % SIDES, SIDES + i);
    for (int i = 0; i < 2 * SIDES; i++) fprintf(file, "%d,", i < SIDES ? SIDES - 1 - i : i);
    fputs("]\n", file);
}

static double travel_of(const desk_car *car) {
    return DESK_SPEED * (DESK_FRAMES - 1) / car->frame_rate;
}

static void put_wheel(FILE *file, const desk_car *car, int index) {
    double turn = (index < 2 ? 1 : 3) * travel_of(car) / DESK_RADIUS * 180 / FX_PI;
    fprintf(file, "def Mesh \"tyre%d\" {\n", index);
    put_tyre(file);
    fprintf(file, "double3 xformOp:translate = (%g,%g,%g)\n", index % 2 ? -0.8 : 0.8, DESK_RADIUS,
            index < 2 ? 1.3 : -1.3);
    fputs("float xformOp:rotateX = 0\n", file);
    if (!car->still) {
        fprintf(file, "float xformOp:rotateX.timeSamples = {%d: 0, %d: %.9g}\n", car->first_frame,
                car->first_frame + DESK_FRAMES - 1, turn);
    }
    fputs("uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:rotateX\"]\n}\n", file);
}

static void put_header(FILE *file, const desk_car *car) {
    double scale = car->units_per_metre;
    fprintf(file, "#usda 1.0\n(\nupAxis = \"%s\"\nmetersPerUnit = %g\ntimeCodesPerSecond = %g\n)\n",
            car->z_up ? "Z" : "Y", car->claimed_unit > 0 ? car->claimed_unit : 1 / scale, car->frame_rate);
    fprintf(
        file,
        "def Xform \"World\" {\ndouble3 xformOp:translate = (%.17g,0,0)\nfloat xformOp:rotateX = %g\n"
        "float3 xformOp:scale = (%g,%g,%g)\n"
        "uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:rotateX\", \"xformOp:scale\"]\n",
        car->x * scale, (car->z_up ? 90 : 0) - car->climb, scale, scale, scale);
}

void desk_write_car(const char *name, desk_car car) {
    if (car.units_per_metre == 0) car.units_per_metre = 1;
    if (car.frame_rate == 0) car.frame_rate = 24;
    if (car.first_frame == 0) car.first_frame = 1;
    io_output output;
    CHECK_OK(io_output_open(&output, test_scratch(name), &test_error));
    put_header(output.file, &car);
    fputs("def Xform \"Car\" {\n", output.file);
    if (!car.still) {
        fprintf(output.file,
                "double3 xformOp:translate.timeSamples = {%d: (0,0,0), %d: (0,0,%.17g)}\n"
                "uniform token[] xformOpOrder = [\"xformOp:translate\"]\n",
                car.first_frame, car.first_frame + DESK_FRAMES - 1, travel_of(&car));
    }
    fputs(DESK_MESH("body", DESK_CUBE, "0,0.9,0", "1.3,1,4"), output.file);
    for (int i = 0; i < 4; i++) put_wheel(output.file, &car, i);
    fprintf(output.file, "}\n%s}\n", car.extras ? car.extras : "");
    CHECK_OK(io_output_close(&output, FX_OK, &test_error));
}

void desk_write(const char *name, const char *text) {
    test_write(name, text, strlen(text));
}

void desk_begin(const char *more) {
    char text[4096];
    snprintf(text, sizeof text, "[shot]\ninput = car.usda\nquality = 0.175\n\n%s\n[preview]\nwidth = 32\n",
             more);
    desk_write("shot.ini", text);
    desk_write_car("car.usda", (desk_car){0});
}

void desk_begin_plume(const char *more) {
    char text[4096];
    snprintf(text, sizeof text,
             "[shot]\npreset = smoke\nend = 12\n[gas]\ncell_size = 0.1\n[emitter.source]\nradius = 0.3\n"
             "position = 0 0.4 0\nheating = 1500\n[preview]\nwidth = 32\nenabled = no\n%s\n",
             more);
    desk_write("shot.ini", text);
}

test_output desk_shell(const char *format, ...) {
    char command[IO_PATH_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(command, sizeof command, format, values);
    va_end(values);
    return test_shell("export OMP_NUM_THREADS=1; TOP=$PWD; FX=$(cd \"$(dirname '%s')\" && pwd)/fx; fx() { "
                      "\"$FX\" \"$@\"; }; cd '%s' || exit 99; %s",
                      test_program(), test_scratch(""), command);
}

const char *desk_run(const char *options) {
    test_output output = desk_shell("fx run shot.ini %s", options);
    if (output.status != 0 || *output.out)
        test_fail(__FILE__, __LINE__, "%s: exit %d: %s", options, output.status, output.err);
    return output.err;
}

void desk_refused(const char *command, const char *words) {
    test_output output = desk_shell("%s", command);
    const char *error = strstr(output.err, "fx: error: ");
    if (output.status == 1 && !*output.out && error && strstr(error, words) && strchr(error, '\n')[1] == 0)
        return;
    test_fail(__FILE__, __LINE__, "%s: wanted exit 1 and \"%s\"; got %d and: %s", command, words,
              output.status, output.err);
}

bool desk_same_results(const char *a, const char *b) {
    const char *list = "ls | grep -E '(vdb|png|usda|tmp)$' | xargs cksum";
    test_output first = desk_shell("cd '%s' && %s", a, list), second = desk_shell("cd '%s' && %s", b, list);
    CHECK_HAS(first.out, ".vdb");
    return strcmp(first.out, second.out) == 0;
}

const char *desk_inodes(const char *files) {
    return desk_shell("ls -i %s", files).out;
}

double desk_figure(const char *folder, size_t index, const char *key) {
    return desk_figure_of(folder, "dust", index, key);
}

double desk_figure_of(const char *folder, const char *element, size_t index, const char *key) {
    const char *text = desk_shell("cat '%s/report.json'", folder).out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    const io_json *frame = io_json_at(io_json_get(&report, "frames"), index);
    double figure = io_json_number(io_json_get(io_json_get(frame, element), key), -1);
    io_json_free(&report);
    CHECK(figure >= 0);
    return figure;
}

static void add_voxel(desk_cloud *cloud, fx_dvec3 at, double density) {
    cloud->sum += density;
    cloud->peak = fmax(cloud->peak, density);
    cloud->centre = fx_d3_add(cloud->centre, fx_d3_scale(at, density));
    cloud->lo = fx_d3(fmin(cloud->lo.x, at.x), fmin(cloud->lo.y, at.y), fmin(cloud->lo.z, at.z));
    cloud->hi = fx_d3(fmax(cloud->hi.x, at.x), fmax(cloud->hi.y, at.y), fmax(cloud->hi.z, at.z));
}

#define EACH_CELL(box)                                                                                       \
    for (int32_t k = (box).lo[2]; k < (box).hi[2]; k++)                                                      \
        for (int32_t j = (box).lo[1]; j < (box).hi[1]; j++)                                                  \
            for (int32_t i = (box).lo[0]; i < (box).hi[0]; i++)

typedef struct loaded {
    fx_grid *grid;
    fx_affine transform, to_file; /* from indices, and from the grid's positions */
    fx_cells bounds;
} loaded;

static loaded load(const char *name, const char *grid) {
    io_vdb vdb;
    CHECK_OK(io_read_vdb(test_scratch(name), grid, NULL, &vdb, &test_error));
    const io_vdb_grid *source = io_vdb_find(&vdb, grid);
    CHECK(source);
    loaded made = {.transform = source->transform, .bounds = source->bounds};
    CHECK_OK(io_vdb_to_grid(&vdb, source, NULL, &made.grid, &made.to_file, &test_error));
    io_vdb_free(&vdb);
    return made;
}

desk_cloud desk_read_grid(const char *name, const char *grid) {
    const loaded field = load(name, grid);
    desk_cloud cloud = {
        .lo = {1e30, 1e30, 1e30}, .hi = {-1e30, -1e30, -1e30}, .voxel_size = field.transform.m[0][0]};
    EACH_CELL(field.bounds) {
        float value = fx_grid_get(field.grid, 0, i, j, k);
        if (value > 0) add_voxel(&cloud, fx_affine_point(&field.transform, fx_d3(i, j, k)), value);
    }
    cloud.centre = fx_d3_scale(cloud.centre, cloud.sum > 0 ? 1 / cloud.sum : 0);
    fx_grid_destroy(field.grid);
    return cloud;
}

desk_cloud desk_read_cloud(const char *name) {
    io_vdb vdb;
    CHECK_OK(io_read_vdb(test_scratch(name), NULL, NULL, &vdb, &test_error));
    const io_vdb_grid *density = io_vdb_find(&vdb, "density"), *velocity = io_vdb_find(&vdb, "vel");
    CHECK(density && velocity &&
          (velocity->active_voxels > density->active_voxels || !density->active_voxels));
    io_vdb_free(&vdb);
    return desk_read_grid(name, "density");
}

double desk_difference(const char *first, const char *second) {
    const loaded a = load(first, "density"), b = load(second, "density");
    fx_affine to_a;
    CHECK(fx_affine_invert(&a.to_file, &to_a));
    double difference = 0, sum = 0;
    EACH_CELL(b.bounds) {
        const fx_dvec3 at = fx_affine_point(&b.transform, fx_d3(i, j, k));
        const float value = fx_grid_sample(a.grid, 0, fx_v3_from(fx_affine_point(&to_a, at)));
        difference += fabsf(fx_grid_get(b.grid, 0, i, j, k) - value);
        sum += value;
    }
    fx_grid_destroy(a.grid);
    fx_grid_destroy(b.grid);
    return difference / sum;
}

io_image desk_read_picture(const char *name) {
    io_bytes bytes;
    io_image image;
    CHECK_OK(io_read_file(test_scratch(name), &bytes, &test_error));
    CHECK_OK(io_decode_png(name, bytes.data, bytes.size, &image, &test_error));
    io_bytes_free(&bytes);
    return image;
}
