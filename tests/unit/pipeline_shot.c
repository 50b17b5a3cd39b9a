/* Reading a shot: the forms that people save, and one message for each mistake. */
#include "pipeline_desk.h"

TEST(shot_forms, "unit/pipeline/shots-read-as-people-save-them") {
    static const char *const forms[] = {
        "\xef\xbb\xbf[shot]\r\ninput=car.usda\r\nend=4\r\n[vehicle]\r\nradius=.4\r\n",
        "[shot]\rinput = car.usda\rend\xc2\xa0= 4\r[vehicle]\rradius = 0.4",
        "; a title\n\n [ SHOT ] # why\n\tInput = \"car.usda\" ; quoted\n\nEND = +4.0 # "
        "frames\n[Vehicle]\nRadius = '4e-1'\n",
        "# F\xc3\xbcr \xe6\xb2\x89\r\n[shot]\ninput = car.usda  \r  \t\npreset = DUST\r\nend = "
        "\"4\"\n[vehicle]\nradius = 0.4\n\n\n",
        "[shot]\nend = 4\n[vehicle.hero car]\nradius = 0.4\n[shot]\ninput = ./car.usda\nUp-Axis = Y\nstart = "
        "AUTO\n",
    };
    desk_write_car("car.usda", (desk_car){0});
    const char *expected = desk_shell("fx wheels car.usda --set shot.end=4 --set vehicle.radius=0.4").out;
    CHECK_HAS(expected, "\n4,RR,");
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        desk_write("shot.ini", forms[i]);
        test_output output = desk_shell("here=$PWD; cd / && fx wheels \"$here/shot.ini\"");
        if (strcmp(output.out, expected) != 0) test_fail(__FILE__, __LINE__, "form %zu: %s", i, output.err);
    }
}

TEST(shot_mistakes, "unit/pipeline/mistakes-in-a-shot-are-named") {
    static const char *const mistakes[][2] = {
        {"[gas]\nbouyancy = 1", "shot.ini:6: unknown key \"bouyancy\" in [gas]; the nearest is \"buoyancy\""},
        {"[gas]\r\n\r\nquality = 1", "shot.ini:7: unknown key \"quality\""},
        {"[dust]\nwind = 1 0 0", "but [gas] has that key"},
        {"[camra]", "shot.ini:5: unknown section [camra]; the nearest is [camera]"},
        {"[gas.second]", "takes no name"},
        {"[gas", "shot.ini:5: a heading"},
        {"drag: 1", "shot.ini:5: expected key = value"},
        {"QUALITY = 2", "shot.ini:5: shot.quality: it is set twice; the first is at shot.ini:3"},
        {"clip = \"Run", "the quote is not closed"},
        {"[gas]\ndrag = 0,5", "decimal comma"},
        {"[gas]\nwind = 1,5 2", "decimal comma"},
        {"[dust]\ngain = 1: 0,5, 9: 2", "decimal comma"},
        {"[gas]\ndrag =", "expected a number"},
        {"[gas]\ndrag = nan", "\"nan\" is not a number"},
        {"[gas]\ncell_size = 5cm", "\"5cm\" is not a number"},
        {"[gas]\ndrag = -1", "gas.drag: -1 is out of range"},
        {"[gas]\ndrag = 1: 2", "cannot be keyed"},
        {"[gas]\nwind = 1 2", "three numbers"},
        {"[dust]\ngain = 9: 1, 3: 2", "keys must be in order"},
        {"end = 2.5", "not a whole number"},
        {"start = 50", "from frame 50 to 12"},
        {"preset = slush", "not one of dust|tyre-smoke"},
        {"[gas]\ncell_size = 0.0001", "cells long; the limit is"},
        {"[gas]\ndomain_min = 0 0 0", "give both"},
        {"[vehicle]\nwheels = tyre*, /World/Car/tire0", "the nearest is \"/World/Car/tyre0\""},
        {"[ground]\nfile = hills.obj", "shot.ini:6: ground.file: hills.obj"},
        {"[wheel.LR]", "it picks no wheel; there are FL FR RL RR"},
        {"[emitter.puff]\nrate = 1", "shot.ini:5: emitter.puff: it needs a radius"},
        {"[kill]\nposition = 1 2 3", "does not apply"},
        {"[collider]\nshape = capsule\nradius = 1", "collider.length: a capsule needs it"},
        {"[camera]\nparts = hero", "has no camera"},
        {"[camera]\nposition = 1 1 1\ntarget = 1 1 1", "looks in no direction"},
        {"[tasks]\nlocked = dust/simulte", "the nearest is dust/simulate"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        desk_begin(mistakes[i][0]);
        desk_refused("fx run shot.ini -o out", mistakes[i][1]);
    }
    CHECK(desk_shell("test -e out").status == 1);
}

TEST(shot_files, "unit/pipeline/bad-files-are-named") {
    desk_begin("");
    desk_write("crate.usda", "#usda 1.0\n" DESK_MESH("crate", DESK_CUBE, "0,0,0", "1,1,1"));
    desk_write("car.fbx", "Kaydara FBX Binary  ");
    desk_write("empty.ini", "");
    test_write("wide.ini", "\xff\xfe[\0s\0", 6);
    desk_refused("fx run none.ini -o out", "none.ini: cannot open it");
    desk_refused("fx run empty.ini -o out", "shot.input: it is not set");
    desk_refused("fx run wide.ini -o out", "UTF-8");
    desk_refused("fx run shot.ini -o out --input none.usda", "none.usda");
    desk_refused("head -c 900 car.usda >cut.usda; fx run shot.ini -o out --input cut.usda", "cut.usda:");
    desk_refused("fx run shot.ini -o out --input car.fbx", "USD");
    desk_refused("fx run shot.ini -o out --input crate.usda", "wheel");
    desk_refused("fx wheels crate.usda", "crate.usda");
    desk_refused("fx run shot.ini -o out --set gas.drg=1", "--set gas.drg=1: unknown key");
    desk_refused("fx run shot.ini -o out --cluster 3", "no clusters");
    desk_refused("fx run shot.ini -o car.usda", "it is a file");
    CHECK(desk_shell("test -e out").status == 1);
}

TEST(shot_usage, "unit/pipeline/usage-and-help") {
    static const char *const wrong[] = {"",
                                        "rnu",
                                        "run",
                                        "run a.ini b.ini",
                                        "run a.ini --frames 0",
                                        "run a.ini --frames",
                                        "run a.ini --threads two",
                                        "run a.ini --overwite",
                                        "wheels"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        test_output output = desk_shell("fx %s", wrong[i]);
        CHECK(output.status == 2 && !*output.out && *output.err);
    }
    CHECK_HAS(desk_shell("fx --help").out, "wheels");
    CHECK_HAS(desk_shell("fx wheels --help").out, "Usage: fx wheels FILE");
    CHECK_HAS(desk_shell("fx run --help").out, "turbulence_period");
}

/* The keys in the help are a shot themselves, less the sections of other presets. So this reads every default through
   the checks. */
TEST(shot_defaults, "unit/pipeline/the-printed-defaults-are-valid") {
    static const char *const presets[][2] = {
        {"dust", "ground|vehicle|path|dust|wheel|gas|edit|sweeten"},
        {"mud", "ground|vehicle|path|mud|pit|mesh|clumps"},
        {"sauce", "ground|liquid|pour|mesh"},
        {"beach", "ground|vehicle|path|dust|wheel|gas|sand|stones"},
        {"dump", "gas|item|trash|deck|tip|wind|dozer|shredder|burn|character"},
        {"wake", "sea|hull|foam"}};
    const char *const common = "shot|output|camera|preview|tasks|collider|emitter|force|kill";
    desk_write_car("car.usda", (desk_car){0});
    for (size_t i = 0; i < sizeof presets / sizeof *presets; i++) {
        test_output output = desk_shell("fx run --help | sed -n '/^\\[shot\\]/,$p' | sed 's/\\] .*/]/' |"
                                        "sed -En '/^\\[(%s|%s)[].]/,/^$/p' >all.ini;"
                                        "fx run all.ini --input car.usda --cluster 1 --set shot.preset=%s",
                                        common, presets[i][1], presets[i][0]);
        CHECK_HAS(output.err, "no clusters");
    }
    CHECK_HAS(desk_shell("cat all.ini").out, "drain");
}
