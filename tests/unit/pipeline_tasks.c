/* Tasks and the output folder: the same bytes however a run went, and only stale work done again. */
#include "pipeline_desk.h"

TEST(tasks_same_bytes, "unit/pipeline/same-bytes-at-any-thread-count-or-length") {
    desk_begin("warm_up = 1\nstart = 3");
    desk_run("-o one --threads 1");
    desk_run("-o two --threads 2 --frames 3 --set shot.end=7");
    const char *early = desk_inodes("two/dust.* two/*.png");
    CHECK(
        desk_shell("test -e two/dust.0005.vdb && ! test -e two/dust.0006.vdb && ! test -e two/dust.0002.vdb")
            .status == 0);
    CHECK_HAS(desk_run("-o two --threads 2"), "resuming after frame 5");
    CHECK(strcmp(early, desk_inodes("two/dust.000[345].* two/*.000[345].png")) == 0);
    CHECK(desk_same_results("one", "two"));
    CHECK(desk_read_cloud("one/dust.0012.vdb").sum > 0);

    const char *all = desk_inodes("two");
    CHECK_HAS(desk_run("-o two"), "dust/simulate: up to date");
    CHECK(strcmp(all, desk_inodes("two")) == 0);
    desk_run("-o two --frames 2");
    CHECK(desk_shell("test -e two/dust.0012.vdb").status == 0);
}

TEST(tasks_kill, "unit/pipeline/a-killed-run-resumes") {
    desk_begin("end = 24\n[output]\ncheckpoint_every = 2");
    desk_run("-o whole --set preview.enabled=no");
    test_output killed =
        desk_shell("\"$FX\" run shot.ini -o cut --threads 1 2>/dev/null & "
                   "while kill -0 $! && ! test -e cut/dust.0005.vdb; do :; done; kill -STOP $!; "
                   "fx run shot.ini -o cut; kill -9 $!; wait $!; echo $?; ls cut");
    CHECK_HAS(killed.err, "another run is at work");
    CHECK_HAS(killed.out, "137\n");
    CHECK(!strstr(killed.out, "index.html"));
    CHECK_HAS(desk_run("-o cut --set preview.enabled=no"), "resuming after frame");
    CHECK(desk_same_results("whole", "cut"));
    CHECK(!*desk_shell("find cut -name '*.tmp'").out);
}

TEST(tasks_stale, "unit/pipeline/an-edit-redoes-only-what-it-affects") {
    desk_begin("end = 8\n[output]\ncheckpoint_every = 2");
    desk_run("-o out");
    const char *caches = desk_inodes("out/*.vdb"), *picture = desk_shell("cksum out/preview.0008.png").out;
    const char *said = desk_run("-o out --set camera.angle=140");
    CHECK_HAS(said, "dust/simulate: up to date");
    CHECK_HAS(said, "shot/preview: stale: 8 of 8");
    CHECK(strcmp(caches, desk_inodes("out/*.vdb")) == 0);
    CHECK(strcmp(picture, desk_shell("cksum out/preview.0008.png").out) != 0);

    said = desk_run(
        "-o out --set 'wheel.RL.gain=5: 1, 6: 2' --set 'force.veer.acceleration=6: 0 0 0, 7: 9 0 0'");
    CHECK_HAS(said, "dust/simulate: stale: 3 of 8 files, from dust.0006.vdb");
    CHECK_HAS(said, "resuming after frame 4");
    desk_run("-o fresh --set 'wheel.RL.gain=5: 1, 6: 2' --set 'force.veer.acceleration=6: 0 0 0, 7: 9 0 0'");
    CHECK(desk_same_results("out", "fresh"));

    desk_write_car("car.usda", (desk_car){.x = 3});
    CHECK_HAS(desk_run("-o out --frames 2"), "dust/simulate: stale: 2 of 2");
    CHECK(strcmp(
              desk_shell("cd out; echo *.vdb *.png *.state").out,
              "dust.0001.vdb dust.0002.vdb preview.0001.png preview.0002.png checkpoint.dust.0002.state\n") ==
          0);
}

TEST(tasks_locked, "unit/pipeline/a-locked-task-is-kept") {
    desk_begin("end = 4\n[tasks]\nlocked = dust");
    desk_run("-o out --frames 3");
    desk_run("-o out");
    const char *caches = desk_inodes("out/*.vdb");
    const char *said = desk_run("-o out --set dust.gain=3 --set preview.exposure=1");
    CHECK_HAS(said, "dust/simulate: locked");
    CHECK_HAS(said, "shot/preview: stale");
    CHECK(strcmp(caches, desk_inodes("out/*.vdb")) == 0);
    desk_refused("fx run shot.ini -o out --set dust.gain=3 --set shot.end=5", "dust/simulate is locked");
    CHECK_HAS(desk_run("-o out --set dust.gain=3 --set tasks.locked="), "dust/simulate: stale: 4 of 4");
}

TEST(tasks_damage, "unit/pipeline/damaged-results-are-made-again") {
    desk_begin("end = 8\n[output]\ncheckpoint_every = 2");
    desk_run("-o out");
    CHECK(desk_shell("cp -R out whole; cd out; rm dust.0002.vdb preview.0003.png shot.usda; : "
                     ">.fx/records/dust.0008.vdb;"
                     "for f in dust.0007.vdb checkpoint.dust.0006.state; do"
                     "  printf spoilt | dd of=$f bs=1 seek=900 conv=notrunc || exit; done")
              .status == 0);
    const char *said = desk_run("-o out");
    CHECK_HAS(said, "dust/simulate: deleted or damaged: 3 of 8");
    CHECK_HAS(said, "checkpoint.dust.0006.state: it is deleted or damaged");
    CHECK_HAS(said, "resuming after frame 4");
    CHECK(desk_same_results("whole", "out"));
    CHECK(desk_shell("cmp out/checkpoint.dust.0006.state whole/checkpoint.dust.0006.state").status == 0);
}

TEST(tasks_foreign, "unit/pipeline/another-shots-folder-is-refused") {
    desk_begin("end = 3");
    desk_write_car("other.usda", (desk_car){.first_frame = 2, .x = 1});
    desk_run("-o out");
    desk_shell("echo mine >out/dust.0099.vdb; cp -R out before; (cat shot.ini; echo '# two') >two.ini");
    desk_refused("fx run shot.ini -o out --input other.usda", "another main asset");
    desk_refused("fx run two.ini -o out", "another shot");
    CHECK(desk_shell("diff -r out before").status == 0);
    CHECK_HAS(
        desk_shell("mkdir moved; cp -R car.usda shot.ini out moved; fx run moved/shot.ini -o moved/out").err,
        "dust/simulate: up to date");

    desk_run("-o out --input other.usda --overwrite");
    CHECK(strcmp(desk_shell("cd out; echo *.vdb").out, "dust.0002.vdb dust.0003.vdb dust.0099.vdb\n") == 0);
    desk_refused("fx run shot.ini -o out", "another main asset");
    desk_shell("rm out/*");
    desk_run("-o out");
    desk_refused("mkdir site; echo mine >site/index.html; fx run shot.ini -o site",
                 "index.html, with no record");
    CHECK(strcmp(desk_shell("ls -A site").out, "index.html\n") == 0);
}

TEST(tasks_full_disk, "unit/pipeline/a-full-disk-leaves-earlier-results-whole") {
    desk_begin("");
    desk_run("-o out --frames 6");
    desk_shell("cp -R out before");
    /* 24 blocks hold an empty cache, so the edited run gets some way before it fails. */
    desk_refused("ulimit -f 24; fx run shot.ini -o out --set dust.gain=2 --set output.half=no",
                 "cannot write it");
    CHECK(*desk_shell("ls out/.fx/new/files").out);
    CHECK(desk_shell("diff -r -x .fx out before").status == 0);
    desk_refused("ulimit -f 24; fx run shot.ini -o out", "cannot write it");
    CHECK(desk_shell("cd before; for f in *; do cmp $f ../out/$f || exit; done").status == 0);
    desk_run("-o out");
    desk_run("-o fresh");
    CHECK(desk_same_results("out", "fresh"));
    CHECK(!*desk_shell("find out/.fx/new -type f").out);
}

TEST(tasks_names, "unit/pipeline/hostile-names-stay-text") {
    desk_begin("end = 2");
    test_output output = desk_shell(
        "name='<img src=x onerror=\"a\">%%s$(b)'; cp car.usda \"$name.usda\"; cp shot.ini \"$name.ini\";"
        "fx run \"$name.ini\" --input \"$name.usda\" -o \"$name\" && mv \"$name\" out");
    CHECK(output.status == 0);
    CHECK(desk_figure("out", 1, "mass") > 0);
    CHECK(desk_shell("grep onerror out/index.html out/report.json").status == 0);
    CHECK(desk_shell("grep '<img src=x' out/index.html out/shot.usda").status == 1);
    desk_write("shot.ini", "[shot]\n\033[2J = 1\n");
    desk_refused("fx run shot.ini", "\"?[2j\"");
}
