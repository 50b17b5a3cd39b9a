/* The keys and presets of liquids that live on particles. */
#include "../../fx_mesh.h"
#include "shot_keys.h"

#define LIQUID(field) KEY(IN(LIQUID) | IN(MUD), shot_liquid, field)
#define MUD(field) KEY(IN(MUD), shot_liquid, field)
#define PIT(field) KEY(IN(PIT), shot_pit, field)
#define POUR(field) KEY(IN(POUR), shot_pour, field)
#define MESH(field) KEY(IN(MESH), shot_mesh, field)
#define SPLASH(field) KEY(IN(SPLASH), shot_splash, field)
#define CLUMPS(field) KEY(IN(CLUMPS), shot_clumps, field)

/* clang-format off */
const shot_key liquid_keys[] = {
    {LIQUID(cell_size), KEY_NUMBER, "m", 1e-5, 100, "auto", "at a quality of 1", .unhashed = true},
    {LIQUID(viscosity), KEY_NUMBER, "m^2/s", 0, 1e4, "auto",
     "0 is water and 0.01 honey; of mud, when it has just been freed. Lower splashes more"},
    {LIQUID(density), KEY_NUMBER, "kg/m^3", 1, 1e5, "1200", "of the liquid"},
    {LIQUID(gravity), KEY_NUMBER, "m/s^2", 0, 1e6, "auto", "auto is 9.81, or under a [pour] in step with its size"},
    {LIQUID(surface_tension), KEY_NUMBER, "N/m", 0, 1e4, "0", "0.072 for water; it needs cells of a millimetre or so"},
    {LIQUID(transfer), KEY_CHOICE, "flip|apic", 0, 0, "flip", "the first is splashy; the second is smooth, and coils"},
    {LIQUID(calming), KEY_NUMBER, "1/s", 0, 1e4, "3", "how fast motion that is finer than the cells dies"},
    {LIQUID(cfl), KEY_NUMBER, "cells", 0.1, 8, "2", "that anything may move in a substep"},
    {LIQUID(max_substeps), KEY_WHOLE, "", 1, 1000, "64", "in a frame"},
    {LIQUID(max_iterations), KEY_WHOLE, "", 1, 10000, "100", "of a pressure solve"},
    {LIQUID(max_viscosity_iterations), KEY_WHOLE, "", 1, 100000, "1000", "of a viscosity solve"},
    {MUD(stiff_viscosity), KEY_NUMBER, "m^2/s", 1e-6, 1e4, "3", "of mud that has stiffened"},
    {MUD(reach), KEY_NUMBER, "m", 0, 100, "0.1", "round a moving collider in which mud is freed; at least 3 cells"},
    {MUD(set_time), KEY_NUMBER, "s", 1e-3, 1e6, "0.1", "from free to stiff; longer lets ruts close"},
    {MUD(flow_speed), KEY_NUMBER, "m/s", 1e-3, 1e3, "1", "past which it stiffens less, so that a splash stays wet"},
    {MUD(set_speed), KEY_NUMBER, "m/s", 0, 1e3, "0.05", "under which stiff mud sets, and then costs nothing"},
    {MUD(chunk_viscosity), KEY_NUMBER, "", 1, 50, "4", "the most by which a chunk's is multiplied or divided"},
    {MUD(chunk_density), KEY_NUMBER, "", 0, 0.9, "0.15", "the most by which a chunk's differs, as a share"},
    {MUD(max_speed), KEY_KEYED, "m/s", 0, 1e4, "9", "a limit on splashing; a wide spray is what costs most"},
    {MUD(max_rise), KEY_KEYED, "m/s", 0, 1e4, "4.5", "a limit on its speed upward"},
    {MUD(tyre_friction), KEY_NUMBER, "", 0, 10, "2", "how much treads drag mud along"},
    {MUD(body_collides), SWITCH, "yes", "whether bodies stop mud, as wheels do"},
    {MUD(colour), KEY_VECTOR, "linear RGB", 0, 1, "auto", "in pictures; auto is preview.colour", .unhashed = true},

    {FILE_KEY(IN(PIT)), "holds a mesh of the mud's surface, if the input does not"},
    {KEY(IN(PIT), shot_pick, parts), PATTERNS, "", "that mesh's parts; the pit is then where they are"},
    {PIT(height_map), KEY_FILE, "file", 0, 0, "", "a PNG, with the pit's length across it: white is at its level"},
    {PIT(position), KEY_VECTOR, PLACE, "auto", "of its middle; auto is early on the first vehicle's path"},
    {PIT(heading), KEY_NUMBER, "degrees", -3600, 3600, "auto", "of its length, from x about the up axis"},
    {PIT(length), KEY_NUMBER, LENGTH, "auto", "auto is 1.5 vehicles"},
    {PIT(width), KEY_NUMBER, LENGTH, "auto", "auto takes in the tyres' tracks"},
    {PIT(level), KEY_NUMBER, LENGTH, "auto", "of the mud over the ground that the tyres run on: how far they sink"},
    {PIT(depth), KEY_NUMBER, LENGTH, "auto", "of its floor under that ground"},
    {PIT(roughness), KEY_NUMBER, "", 0, 2, "0.5", "its lumps' height, as a share of the level"},
    {PIT(damp), KEY_NUMBER, "vehicle lengths", 0, 100, "1.2", "round it over which the ground dries, and dust comes back"},
    {PIT(chunk_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "of the cells that each have their own consistency"},
    {PIT(pattern), KEY_CHOICE, "lanes|weave|crossing|eights", 0, 0, "weave", "of the pre-roll's old tracks"},
    {PIT(passes), KEY_WHOLE, "", 0, 1000, "3", "of one tyre each; 0 leaves the mud as it is laid"},
    {PIT(tyre_width), KEY_NUMBER, LENGTH, "auto", "of those tyres"},
    {PIT(speed), KEY_NUMBER, "m/s", 0.01, 100, "3", "of those tyres"},

    {POUR(position), KEY_KEYED_VECTOR, PLACE, "auto", "of the spout; auto is over the colliders"},
    {POUR(radius), KEY_NUMBER, LENGTH, "auto", "of the stream"},
    {POUR(speed), KEY_NUMBER, "m/s", 1e-4, 1e4, "auto", "at which it leaves the spout"},
    {POUR(gain), KEY_KEYED, "", 0, 100, "1", "a factor on that speed; 0 stops it"},
    {POUR(sweep), KEY_NUMBER, "", 0, 10, "0.22", "the spout circles over this share of the colliders' width"},
    {POUR(period), KEY_NUMBER, "s", 0.01, 1e6, "1.5", "of a circle"},

    {MESH(radius), KEY_NUMBER, "cells", 0.2, 4, "0.5", "of a particle; the cells are the solver's"},
    {MESH(cell_size), KEY_NUMBER, "cells", 0.1, 4, "0.6", "of the mesh; above the radius, drops are lost"},
    {MESH(smoothing), KEY_NUMBER, "radii", 0, 4, "0.7", "of slow liquid"},
    {MESH(slow_speed), KEY_NUMBER, "m/s", 0, 1e4, "0.3", "up to which liquid is slow"},
    {MESH(fast_speed), KEY_NUMBER, "m/s", 0, 1e4, "0", "from which it is fast; 0 meshes it all alike"},
    {MESH(fast_scale), KEY_NUMBER, "", 0.1, 4, "0.9", "of fast particles' radius"},
    {MESH(fast_smoothing), KEY_NUMBER, "radii", 0, 4, "0", "of fast liquid"},
    {MESH(window), KEY_WHOLE, "frames", 0, FX_SURFACE_WINDOW_LIMIT, "1", "on each side that are blended, against flicker"},

    {SPLASH(enabled), SWITCH, "yes", "whether finer, runnier drops are born from the mud"},
    {SPLASH(gain), KEY_KEYED, "", 0, 100, "1", "a factor on their number"},
    {SPLASH(upscale), KEY_NUMBER, "", 1.5, 8, "2", "drops along one of the mud's particles; the mesh is as much finer"},
    {SPLASH(onset), KEY_NUMBER, "m/s", 0, 1e3, "0.7", "the mud's speed at which they begin"},
    {SPLASH(full), KEY_NUMBER, "m/s", 0.01, 1e3, "2.2", "and at which they have their full number and kick"},
    {SPLASH(kick), KEY_NUMBER, "", 0, 10, "1.6", "the most that one outruns the mud by, over the mud's speed"},
    {SPLASH(sheet_size), KEY_NUMBER, "m", 1e-3, 100, "0.3", "of the patches that each throw a sheet or a finger"},
    {SPLASH(scatter), KEY_NUMBER, "", 0, 1, "0.02", "the share of its speed by which one strays from its sheet"},
    {SPLASH(cohesion), KEY_NUMBER, "m/s^2", 0, 1e4, "12", "higher makes strands and blobs, and lower a mist"},
    {SPLASH(calming), KEY_NUMBER, "1/s", 0, 1e4, "50", "how fast neighbours come to move alike; lower breaks sheets up"},
    {SPLASH(viscosity), KEY_NUMBER, "m^2/s", 0, 1e4, "0", "0 is water, and the cheapest"},
    {SPLASH(radius), KEY_NUMBER, "", 0.5, 2, "0.9", "of a drop in the mesh, over their spacing"},
    {SPLASH(soak_time), KEY_NUMBER, "s", 1e-3, 1e6, "0.25", "in which one that has come to rest shrinks away"},
    {SPLASH(cfl), KEY_NUMBER, "cells", 0.1, 8, "4", "that anything may move in a substep"},

    {FILE_KEY(IN(CLUMPS)), "holds your own clumps, one a part, in place of ours"},
    {KEY(IN(CLUMPS), shot_pick, parts), PATTERNS, "", "picks among them"},
    {CLUMPS(count_per_m2), KEY_NUMBER, "1/m^2", 0, 1e5, "60", "on the pit's surface; 0 is none"},
    {CLUMPS(size), KEY_NUMBER, "m", 1e-5, 100, "auto", "across a typical one"},
    {CLUMPS(variation), KEY_NUMBER, "", 1, 10, "2", "the most by which that is multiplied or divided"},
    {0}};

const preset_value any_mud_values[] = {
    {SECTION_MUD, "viscosity", "0.0005"},
    {SECTION_MUD, "density", "1600"},
    {SECTION_MUD, "cfl", "3"},
    {SECTION_MESH, "radius", "0.6"},
    {SECTION_MESH, "cell_size", "0.75"},
    {SECTION_MESH, "fast_speed", "1"},
    {SECTION_MESH, "fast_scale", "0.85"},
    {SECTION_MUD, "colour", "0.07 0.04 0.02"},
    {0}};

static const preset_value mud_values[] = {
    {SECTION_MUD, "colour", "auto"},
    {SECTION_EMITTER, "noise", "0"},
    {SECTION_EMITTER, "grip", "1000"},
    {SECTION_CAMERA, "distance", "2.3"},
    {SECTION_CAMERA, "height", "0.85"},
    {SECTION_PREVIEW, "colour", "0.07 0.04 0.02"},
    {0}};

static const preset_value derby_values[] = {
    {SECTION_MUD, "viscosity", "0.001"},
    {SECTION_MUD, "cfl", "4"},
    {SECTION_MUD, "max_speed", "4.5"},
    {SECTION_MUD, "max_rise", "2.5"},
    {SECTION_MUD, "colour", "0.105 0.06 0.03"},
    {SECTION_PIT, "pattern", "crossing"},
    {SECTION_MESH, "cell_size", "0.5"},
    {SECTION_MESH, "fast_speed", "0"},
    {SECTION_MESH, "window", "0"},
    {SECTION_SPLASH, "kick", "2.4"},
    {SECTION_SPLASH, "cohesion", "6"},
    {SECTION_SPLASH, "calming", "25"},
    {SECTION_SPLASH, "radius", "0.8"},
    {SECTION_SPLASH, "cfl", "6"},
    {SECTION_CLUMPS, "count_per_m2", "20"},
    {SECTION_SAND, "enabled", "no"},
    {SECTION_CROWD, "pattern", "derby"},
    {SECTION_CROWD, "lead_in", "8"},
    {SECTION_CAMERA, "distance", "2.4"},
    {0}};

static const preset_value sauce_values[] = {
    {SECTION_LIQUID, "transfer", "apic"},
    {SECTION_MESH, "smoothing", "1.5"},
    {SECTION_MESH, "cell_size", "0.5"},
    {SECTION_EMITTER, "noise", "0"},
    {SECTION_EMITTER, "grip", "1000"},
    {SECTION_CAMERA, "field_of_view", "30"},
    {SECTION_PREVIEW, "colour", "0.09 0.025 0.008"},
    {SECTION_PREVIEW, "aspect", "1.333"},
    {SECTION_PREVIEW, "ground", "studio"},
    {0}};
/* clang-format on */

#define MUD_SHOT (ANY_SHOT | VEHICLES | MUDDY)
#define DERBY_SHOT (TYRE_SHOT | IN(SAND) | IN(STONES))
#define SAUCE_SHOT (ANY_SHOT | IN(LIQUID) | IN(POUR) | IN(MESH))

const shot_preset mud_preset = {"mud", "mud", true, MUD_SHOT, mud_values};
const shot_preset derby_preset = {"derby", "dust", true, DERBY_SHOT, derby_values};
const shot_preset sauce_preset = {"sauce", "sauce", false, SAUCE_SHOT, sauce_values};
