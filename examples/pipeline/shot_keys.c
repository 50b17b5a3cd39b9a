#include "shot_keys.h"

#include "../../fx_mesh.h"
#include "../../fx_tread.h"
#include "sweeten.h"
#include <string.h>

const section_type section_types[SECTION_KINDS] = {
    {"shot", sizeof(shot_settings)}, {"dust", sizeof(shot_dust)},       {"gas", sizeof(shot_gas)},
    {"edit", sizeof(shot_edit)},     {"sweeten", sizeof(shot_sweeten)}, {"liquid", sizeof(shot_liquid)},
    {"mud", sizeof(shot_liquid)},    {"pit", sizeof(shot_pit)},         {"pour", sizeof(shot_pour)},
    {"mesh", sizeof(shot_mesh)},     {"clumps", sizeof(shot_clumps)},   {"sea", sizeof(shot_sea)},
    {"hull", sizeof(shot_hull)},     {"foam", sizeof(shot_foam)},       {"output", sizeof(shot_output)},
    {"camera", sizeof(shot_camera)}, {"preview", sizeof(shot_preview)}, {"tasks", sizeof(shot_tasks)},
    {"ground", sizeof(shot_ground)}, {"vehicle", sizeof(shot_vehicle)}, {"path", sizeof(shot_path)},
    {"wheel", sizeof(shot_wheel)},   {"collider", sizeof(shot_prop)},   {"emitter", sizeof(shot_prop)},
    {"force", sizeof(shot_prop)},    {"kill", sizeof(shot_prop)},
};

#define IN(kind) (1u << SECTION_##kind)
#define PROPS (IN(COLLIDER) | IN(EMITTER) | IN(FORCE) | IN(KILL))
#define KEY(kinds, type, field) .name = #field, offsetof(type, field), (kinds)
#define SHOT(field) KEY(IN(SHOT), shot_settings, field)
#define DUST(field) KEY(IN(DUST), shot_dust, field)
#define GAS(field) KEY(IN(GAS), shot_gas, field)
#define EDIT(field) KEY(IN(EDIT), shot_edit, field)
#define SWEETEN(field) KEY(IN(SWEETEN), shot_sweeten, field)
#define LIQUID(field) KEY(IN(LIQUID) | IN(MUD), shot_liquid, field)
#define MUD(field) KEY(IN(MUD), shot_liquid, field)
#define PIT(field) KEY(IN(PIT), shot_pit, field)
#define POUR(field) KEY(IN(POUR), shot_pour, field)
#define MESH(field) KEY(IN(MESH), shot_mesh, field)
#define CLUMPS(field) KEY(IN(CLUMPS), shot_clumps, field)
#define SEA(field) KEY(IN(SEA), shot_sea, field)
#define HULL(field) KEY(IN(HULL), shot_hull, field)
#define FOAM(field) KEY(IN(FOAM), shot_foam, field)
#define OUTPUT(field) KEY(IN(OUTPUT), shot_output, field)
#define CAMERA(field) KEY(IN(CAMERA), shot_camera, field)
#define PREVIEW(field) KEY(IN(PREVIEW), shot_preview, field)
#define VEHICLE(field) KEY(IN(VEHICLE), shot_vehicle, field)
#define PATH(field) KEY(IN(PATH), shot_path, field)
#define WHEEL(field) KEY(IN(WHEEL), shot_wheel, field)
#define PROP(field) KEY(PROPS, shot_prop, field)
#define EMITTER(field) KEY(IN(EMITTER), shot_prop, field)
#define FILE_KEY(kinds) KEY(kinds, shot_pick, file), KEY_FILE, "file", 0, 0, ""

#define SWITCH KEY_CHOICE, "no|yes", 0, 0
#define PATTERNS KEY_TEXT, "patterns", 0, 0
#define PLACE "input units", -1e12, 1e12
#define LENGTH "input units", 1e-9, 1e12
#define FRAME "frame", -1e7, 1e7

/* clang-format off */
const shot_key shot_keys[] = {
    {SHOT(input), KEY_FILE, "file", 0, 0, "",
     "the main asset, which the presets with vehicles or a hull need; --input replaces it"},
    {SHOT(preset), KEY_CHOICE, "dust|tyre-smoke|smoke|fire|cloud|mud|sauce|wake", 0, 0, "dust",
     "sets the other keys' defaults; dust, tyre-smoke and mud look for vehicles"},
    {SHOT(quality), KEY_NUMBER, "", 0.05, 16, "1",
     "divides the cell size, and multiplies the pictures' size if that is auto", .unhashed = true},
    {SHOT(start), KEY_WHOLE, FRAME, "auto", "the first frame that is written", .unhashed = true},
    {SHOT(end), KEY_WHOLE, FRAME, "auto", "the last", .unhashed = true},
    {SHOT(warm_up), KEY_WHOLE, "frames", 0, SHOT_FRAME_LIMIT, "0", "simulated before the start, and not written",
     .unhashed = true},
    {SHOT(frame_rate), KEY_NUMBER, "frames/s", 0.1, 10000, "auto",
     "USD and sequences keep their frame numbers; glTF keeps its seconds"},
    {SHOT(metres_per_unit), KEY_NUMBER, "m", 1e-6, 1e4, "auto", "the size of one of the input's units"},
    {SHOT(up_axis), KEY_CHOICE, "auto|y|z", 0, 0, "auto", "the input's"},
    {SHOT(forward), KEY_VECTOR, "input axes", -1e6, 1e6, "auto", "roughly where vehicles or a bow face at first"},
    {SHOT(clip), KEY_TEXT, "name", 0, 0, "", "which of the input's animations to play"},
    {SHOT(seed), KEY_WHOLE, "", 0, 1e9, "1", "another seed gives another take", .unhashed = true},

    {DUST(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on all that the tyres emit"},
    {DUST(rolling), KEY_NUMBER, "kg/m^2", 0, 1e4, NULL, "for the ground that a tread passes over"},
    {DUST(slipping), KEY_NUMBER, "kg/m^2", 0, 1e4, NULL, "for the tread that slides"},
    {DUST(sideways), KEY_NUMBER, "", 0, 100, NULL, "a factor on slip across the wheel, as in a drift"},
    {DUST(braking), KEY_NUMBER, "", 0, 100, NULL, "a factor on slip under braking"},
    {DUST(threshold), KEY_NUMBER, "m/s", 0, 1e3, NULL, "slip that raises nothing"},
    {DUST(size), KEY_NUMBER, "", 0.01, 10, NULL, "an emitter's radius over its wheel's"},
    {DUST(fling), KEY_NUMBER, "", 0, 4, NULL, "the share of the tread's velocity that dust is thrown with"},
    {DUST(lift), KEY_NUMBER, "degrees", 0, 90, NULL, "the angle above the ground at which it is thrown"},
    {DUST(grip), KEY_NUMBER, "1/s", 0, 1e4, NULL, "how fast the air there takes that velocity"},
    {DUST(heating), KEY_NUMBER, "K/m", 0, 1e4, NULL, "K/s for each m/s of slip"},
    {DUST(expansion), KEY_NUMBER, "1/m", 0, 100, NULL, "swelling, in 1/s for each m/s of slip"},
    {DUST(noise), KEY_NUMBER, "", 0, 1, NULL, "how patchy emission is"},

    {GAS(cell_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "at a quality of 1"},
    {GAS(wind), KEY_KEYED_VECTOR, "m/s", -200, 200, "0 0 0", "in the input's axes; its upward part is dropped"},
    {GAS(drag), KEY_NUMBER, "1/s", 0, 1e3, "0.4", "how fast all the air takes the wind's velocity"},
    {GAS(dissipation), KEY_KEYED, "1/s", 0, 1e3, "0.25", "how fast density fades"},
    {GAS(turbulence), KEY_KEYED, "m/s^2", 0, 1e4, "12", "noise that stirs the smoke"},
    {GAS(turbulence_size), KEY_NUMBER, "m", 1e-3, 1e3, "auto",
     "of its largest eddies; auto is a quarter of a vehicle, or of the largest emitter"},
    {GAS(turbulence_period), KEY_NUMBER, "s", 1e-3, 1e3, "0.6", "for its pattern to change"},
    {GAS(confinement), KEY_NUMBER, "1/s", 0, 100, "4", "spins small eddies back up"},
    {GAS(buoyancy), KEY_NUMBER, "m/s^2/K", -100, 100, "0.033", "lift from heat"},
    {GAS(weight), KEY_NUMBER, "m/s^2 per kg/m^3", -1e3, 1e3, "0", "sinking from density; below 0 it rises"},
    {GAS(cooling), KEY_NUMBER, "1/s", 0, 1e3, "1", "how fast heat fades"},
    {GAS(cutoff), KEY_NUMBER, "kg/m^3", 0, 1e3, "0.002", "thinner smoke is dropped, which saves time"},
    {GAS(viscosity), KEY_NUMBER, "m^2/s", 0, 1e4, "0", "thickens the air, which then sticks to colliders and ground"},
    {GAS(ignition), KEY_NUMBER, "K", 0, 1e5, "300", "above the air's temperature, at which fuel lights"},
    {GAS(burn_rate), KEY_NUMBER, "1/s", 0, 1e4, "4", "the share of its fuel that hot gas burns; lower is taller"},
    {GAS(heat_release), KEY_NUMBER, "K per kg/m^3", 0, 1e7, "8000", "of fuel burnt; higher makes flames whiter"},
    {GAS(soot_yield), KEY_NUMBER, "kg/kg", 0, 100, "0.5", "of smoke from fuel burnt"},
    {GAS(burn_expansion), KEY_NUMBER, "m^3/kg", 0, 1e3, "1", "of new gas from fuel burnt; higher makes a fireball"},
    {GAS(radiation), KEY_NUMBER, "K/s", 0, 1e7, "1000", "lost at 1000 K above the air; it gives flames their tips"},
    {GAS(vehicles_collide), SWITCH, "yes", "whether bodies and wheels push the air"},
    {GAS(vehicle_friction), KEY_NUMBER, "", 0, 10, "0.3", "how much they drag it along"},
    {GAS(ground_friction), KEY_NUMBER, "", 0, 10, "0", "likewise for uneven ground; flat ground has none"},
    {GAS(domain_min), KEY_VECTOR, PLACE, "auto", "a corner of the box to simulate in; auto has no sides"},
    {GAS(domain_max), KEY_VECTOR, PLACE, "auto", "the opposite corner"},
    {GAS(margin), KEY_NUMBER, "cells", 0, 100, "2", "of clean air simulated round the smoke"},
    {GAS(advection), KEY_CHOICE, "semi-lagrangian|maccormack|quick|flip|reflection", 0, 0, "maccormack",
     "the first is cheap and soft; the last three keep eddies alive"},
    {GAS(cfl), KEY_NUMBER, "cells", 0.1, 20, "5", "that anything may move in a substep"},
    {GAS(max_substeps), KEY_WHOLE, "", 1, 1000, "auto", "in a frame; auto is 8, or 80 for quick"},
    {GAS(tolerance), KEY_NUMBER, "1/s", 1e-6, 100, "0.1", "the largest divergence to leave"},
    {GAS(max_iterations), KEY_WHOLE, "", 1, 10000, "40", "of a pressure solve"},

    {EDIT(enabled), SWITCH, "yes", "write its changes as [edit.gas], [edit.force.NAME] and so on", .unhashed = true},
    {EDIT(base), KEY_FILE, "folder", 0, 0, "", "of an earlier run of this shot, whose gas is then not simulated"},
    {EDIT(start), KEY_WHOLE, FRAME, "auto", "the first frame that it may change", .unhashed = true},
    {EDIT(region_min), KEY_VECTOR, PLACE, "auto", "a corner of the box that it begins in; auto is round what changes"},
    {EDIT(region_max), KEY_VECTOR, PLACE, "auto", "the opposite corner"},
    {EDIT(grow), SWITCH, "yes", "whether that box follows the changed smoke"},
    {EDIT(limit_min), KEY_VECTOR, PLACE, "auto", "a corner of the box that it may grow within; auto has no sides"},
    {EDIT(limit_max), KEY_VECTOR, PLACE, "auto", "the opposite corner"},
    {EDIT(upscale), KEY_WHOLE, "", 1, 8, "1", "the region's cells along one of the base's"},
    {EDIT(border), KEY_NUMBER, "cells", 1, 1000, "4", "round the region, over which the edit fades out"},
    {EDIT(threshold), KEY_NUMBER, "", 0, 1, "0.01", "the share of a field's peak that counts as a change"},

    {SWEETEN(enabled), SWITCH, "yes", "with this section, a finer copy is made of the gas, or of its edit"},
    {SWEETEN(method), KEY_CHOICE, "gridless|selma|wavelet", 0, 0, "gridless", "as in `fx sweeten`"},
    {SWEETEN(upscale), KEY_NUMBER, "", 1, 16, "auto", "voxels along a cell; auto is 2, or 4 for wavelet"},
    {SWEETEN(steps), KEY_WHOLE, "", 1, SWEETEN_STEP_LIMIT, "4", "more draw finer wisps, and stray further"},
    {SWEETEN(strength), KEY_NUMBER, "", 0, SWEETEN_STRENGTH_LIMIT, "1", "scales the detail"},
    {SWEETEN(noise), SWITCH, "no", "adds a noise field to the gas's own eddies"},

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
    {MUD(max_rise), KEY_KEYED, "m/s", 0, 1e4, "4.5", "likewise, upward"},
    {MUD(tyre_friction), KEY_NUMBER, "", 0, 10, "2", "how much treads drag mud along"},
    {MUD(body_collides), SWITCH, "yes", "whether bodies stop mud, as wheels do"},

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
    {PIT(chunk_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "of the cells that each have their own consistency"},
    {PIT(pattern), KEY_CHOICE, "lanes|weave|crossing|eights", 0, 0, "weave", "of the pre-roll's old tracks"},
    {PIT(passes), KEY_WHOLE, "", 0, 1000, "3", "of one tyre each; 0 leaves the mud as it is laid"},
    {PIT(tyre_width), KEY_NUMBER, LENGTH, "auto", "of those tyres"},
    {PIT(speed), KEY_NUMBER, "m/s", 0.01, 100, "3", "and their speed"},

    {POUR(position), KEY_KEYED_VECTOR, PLACE, "auto", "of the spout; auto is over the colliders"},
    {POUR(radius), KEY_NUMBER, LENGTH, "auto", "of the stream"},
    {POUR(speed), KEY_NUMBER, "m/s", 1e-4, 1e4, "auto", "at which it leaves the spout"},
    {POUR(flow), KEY_KEYED, "", 0, 100, "1", "a factor on that speed; 0 stops it"},
    {POUR(sweep), KEY_NUMBER, "", 0, 10, "0.22", "the spout circles over this share of the colliders' width"},
    {POUR(period), KEY_NUMBER, "s", 0.01, 1e6, "1.5", "of a circle"},

    {MESH(radius), KEY_NUMBER, "cells", 0.2, 4, "0.5", "of a particle; the cells are the solver's"},
    {MESH(cell_size), KEY_NUMBER, "cells", 0.1, 4, "0.6", "of the mesh; above the radius, drops are lost"},
    {MESH(smoothing), KEY_NUMBER, "radii", 0, 4, "0.7", "of slow liquid"},
    {MESH(slow_speed), KEY_NUMBER, "m/s", 0, 1e4, "0.3", "up to which liquid is slow"},
    {MESH(fast_speed), KEY_NUMBER, "m/s", 0, 1e4, "0", "from which it is fast; 0 meshes it all alike"},
    {MESH(fast_scale), KEY_NUMBER, "", 0.1, 4, "0.9", "of fast particles' radius"},
    {MESH(fast_smoothing), KEY_NUMBER, "radii", 0, 4, "0", "of fast liquid"},
    {MESH(window), KEY_WHOLE, "frames", 0, FX_WINDOW_LIMIT, "1", "on each side that are blended, against flicker"},

    {FILE_KEY(IN(CLUMPS)), "holds your own clumps, one a part, in place of ours"},
    {KEY(IN(CLUMPS), shot_pick, parts), PATTERNS, "", "picks among them"},
    {CLUMPS(density), KEY_NUMBER, "1/m^2", 0, 1e5, "60", "on the pit's surface; 0 is none"},
    {CLUMPS(size), KEY_NUMBER, "m", 1e-5, 100, "auto", "across a typical one"},
    {CLUMPS(variation), KEY_NUMBER, "", 1, 10, "2", "the most by which that is multiplied or divided"},

    {SEA(level), KEY_NUMBER, PLACE, "auto", "of still water; auto is 0 if the hull crosses that, or else floats it"},
    {SEA(cell_size), KEY_NUMBER, "m", 1e-4, 100, "auto", "at a quality of 1", .unhashed = true},
    {SEA(method), KEY_CHOICE, "ewave|iwave", 0, 0, "ewave", "of the waves; the first has the true wake"},
    {SEA(depth), KEY_NUMBER, "m", 1e-3, 1e5, "auto", "of the water; auto is deep"},
    {SEA(damping), KEY_NUMBER, "1/s", 0, 100, "0.05", "how fast the waves' energy fades"},
    {SEA(upscale), KEY_WHOLE, "", 1, 3, "3", "drops of spray are half a cell wide, divided by this"},
    {SEA(rim), KEY_NUMBER, "hull lengths", 0.02, 4, "0.18", "over which the 3D water joins the waves"},
    {SEA(margin), KEY_NUMBER, "hull lengths", 0, 1000, "2", "of waves round the hull's path", .unhashed = true},
    {SEA(domain_min), KEY_VECTOR, PLACE, "auto", "a corner of the box that has waves, in place of that", .unhashed = true},
    {SEA(domain_max), KEY_VECTOR, PLACE, "auto", "the opposite corner; their heights do not count", .unhashed = true},
    {SEA(horizon), KEY_NUMBER, "hull lengths", 0, 1e4, "500", "by which the mesh goes on past that box"},
    {SEA(bend), KEY_NUMBER, "", 0, 1, "0.015", "of slope over which vertices merge; lower gives a finer mesh"},
    {SEA(max_substeps), KEY_WHOLE, "", 1, 1000, "64", "in a frame"},
    {SEA(max_iterations), KEY_WHOLE, "", 1, 10000, "100", "of a pressure solve"},

    {FILE_KEY(IN(HULL)), "holds the hull, if the input does not"},
    {KEY(IN(HULL), shot_pick, parts), PATTERNS, "", "its meshes; by default, those that travel, or all that nothing else picks"},
    {HULL(drive), KEY_CHOICE, "auto|no|yes", 0, 0, "auto", "auto drives a hull that its file does not take anywhere",
     .unhashed = true},
    {HULL(speed), KEY_KEYED, "m/s", -100, 100, "auto", "of a driven hull; so too the next three",
     .unhashed = true},
    {HULL(turn), KEY_KEYED, "degrees/s", -360, 360, "0", "to the left", .unhashed = true},
    {HULL(trim), KEY_KEYED, "degrees", -90, 90, "auto", "bow up; auto rises with the speed", .unhashed = true},
    {HULL(heel), KEY_KEYED, "degrees", -90, 90, "auto", "to the left; auto leans into a turn", .unhashed = true},
    {HULL(wash), KEY_KEYED, "", 0, 10, "1", "a factor on the propeller's race under the stern; 0 is none"},
    {HULL(friction), KEY_NUMBER, "", 0, 10, "0.1", "how much it drags the water along"},

    {FOAM(rate), KEY_KEYED, "1/s", 0, 1e4, "150", "of particles from each cell of churned surface; 0 is none"},
    {FOAM(onset), KEY_NUMBER, "", 0, 100, "0.25", "the churn at which it begins; lower whitens gentler water"},
    {FOAM(cover), KEY_NUMBER, "", 0, 10, "0.02", "the share of a cell that one particle whitens"},
    {FOAM(fade), KEY_NUMBER, "1/s", 0, 1e3, "0.6", "lower leaves a longer trail"},
    {FOAM(max_particles), KEY_WHOLE, "", 0, 1e9, "2000000", "past which fewer are born"},
    {FOAM(all_points), SWITCH, "no", "writes bubbles and floating foam with the spray"},

    {OUTPUT(ply), SWITCH, "yes", "writes a liquid's mesh as PLY", .unhashed = true},
    {OUTPUT(usd), SWITCH, "yes", "and as USD, which shot.usda refers to", .unhashed = true},
    {OUTPUT(half), SWITCH, "yes", "16-bit floats in the caches"},
    {OUTPUT(threshold), KEY_NUMBER, "kg/m^3", 0, 1e3, "0", "thinner smoke is not written"},
    {OUTPUT(velocity_reach), KEY_WHOLE, "cells", 1, 64, "2", "how far vel reaches past density"},
    {OUTPUT(checkpoint_every), KEY_WHOLE, "frames", 1, SHOT_FRAME_LIMIT, "24", "between the checkpoints that are kept",
     .unhashed = true},
    {OUTPUT(with_input), SWITCH, "no", "makes a USD input a sublayer of shot.usda, by its full path", .unhashed = true},

    {FILE_KEY(IN(CAMERA)), "holds the camera, if the input does not"},
    {KEY(IN(CAMERA), shot_pick, parts), PATTERNS, "", "picks a camera by its path"},
    {CAMERA(position), KEY_KEYED_VECTOR, PLACE, "auto", "auto tracks the vehicles, or frames the air over the emitters"},
    {CAMERA(target), KEY_KEYED_VECTOR, PLACE, "auto", "auto looks at them"},
    {CAMERA(field_of_view), KEY_KEYED, "degrees", 1, 160, "44", "across the picture"},
    {CAMERA(vehicle), KEY_WHOLE, "", 1, 1e6, "auto", "which one to track, counted from 1; auto is all"},
    {CAMERA(angle), KEY_KEYED, "degrees", -3600, 3600, "auto",
     "round to the left from the nose, or without vehicles from the front; 180 is behind"},
    {CAMERA(distance), KEY_KEYED, "vehicle lengths", 0.1, 1000, "3.3", "from what it tracks"},
    {CAMERA(height), KEY_KEYED, "vehicle lengths", 0, 1000, "0.22", "above the hubs"},

    {PREVIEW(enabled), SWITCH, "yes", "whether to render pictures"},
    {PREVIEW(compare), SWITCH, "yes", "shows the gas, its edit and its sweetening side by side, not just the last"},
    {PREVIEW(width), KEY_WHOLE, "pixels", 16, 8192, "auto", "of each view; auto fits 960 by 720 at a quality of 1"},
    {PREVIEW(height), KEY_WHOLE, "pixels", 9, 8192, "auto", "auto goes by the aspect"},
    {PREVIEW(aspect), KEY_NUMBER, "", 0.1, 10, "auto", "width over height; auto is a file's camera's, or 16:9"},
    {PREVIEW(colour), KEY_VECTOR, "linear RGB", 0, 1, "0.72 0.56 0.39", "of the smoke or the liquid"},
    {PREVIEW(extinction), KEY_NUMBER, "m^2/kg", 0, 1e6, "18", "how opaque it is"},
    {PREVIEW(glow), KEY_NUMBER, "", 0, 1e6, "1", "a gain on the light of hot gas; 0 hides flames"},
    {PREVIEW(detail_size), KEY_NUMBER, "m", 1e-6, 1e4, "auto", "of the pattern that flows with a liquid"},
    {PREVIEW(ripples), KEY_NUMBER, "", 0, 1, "0.3", "how much the wind ruffles a sea, in the pictures only"},
    {PREVIEW(ground), KEY_CHOICE, "dirt|asphalt|studio", 0, 0, "dirt", "its look"},
    {PREVIEW(sun), KEY_VECTOR, "input axes", -1e6, 1e6, "auto", "towards it; auto lights from the side"},
    {PREVIEW(exposure), KEY_NUMBER, "stops", -16, 16, "0", "above 0 is brighter"},
    {PREVIEW(hide), PATTERNS, "", "parts to leave out of the pictures"},

    {KEY(IN(TASKS), shot_tasks, locked), PATTERNS, "", "tasks whose results stay, whatever is edited"},

    {FILE_KEY(IN(GROUND)), "holds the ground, if the input does not"},
    {KEY(IN(GROUND), shot_pick, parts), PATTERNS, "", "its meshes; without any, it is where the tyres touch"},
    {KEY(IN(GROUND), shot_ground, height), KEY_NUMBER, PLACE, "auto", "of level ground, in place of meshes"},

    {FILE_KEY(IN(VEHICLE)), "holds more vehicles, besides the input's"},
    {KEY(IN(VEHICLE), shot_pick, parts), PATTERNS, "", "where to look for vehicles; by default, in all the file"},
    {VEHICLE(wheels), PATTERNS, "", "the parts that hold road wheels; by default, shape and motion tell"},
    {VEHICLE(body), PATTERNS, "", "parts that hold none, such as a spare"},
    {VEHICLE(radius), KEY_NUMBER, LENGTH, "auto", "of the wheels"},

    {PATH(vehicle), KEY_WHOLE, "", 1, 1e6, "1", "which one to drive, in place of its animation"},
    {PATH(start), KEY_NUMBER, FRAME, "auto", "when it is at the first point"},
    {PATH(points), KEY_VECTOR_LIST, PLACE, "auto", "to pass through; auto launches, drifts and brakes"},
    {PATH(speed), KEY_LIST, "m/s", 0, 400, "10", "one value, or one for each point; so too the next three"},
    {PATH(wheelspin), KEY_LIST, "m/s", 0, 400, "0", "by which the rear treads outrun the ground"},
    {PATH(drift), KEY_LIST, "degrees", -85, 85, "0", "by which the nose points left of the path"},
    {PATH(lock), KEY_LIST, "", 0, 1, "0", "how far the brakes stop the wheels"},

    {WHEEL(label), PATTERNS, "", "wheels as `fx wheels` names them; by default, the section's name"},
    {WHEEL(parts), PATTERNS, "", "or by the paths of their tyres"},
    {WHEEL(gain), KEY_KEYED, "", 0, 1e4, "1", "a factor on all that they emit"},

    {PROP(enabled), SWITCH, "yes", "no takes it away, as an edit may want to"},
    {PROP(shape), KEY_CHOICE, "auto|sphere|box|cylinder|capsule|mesh|everywhere", 0, 0, "auto",
     "auto goes by the keys given"},
    {FILE_KEY(PROPS), "holds the mesh, if the input does not"},
    {KEY(PROPS, shot_pick, parts), PATTERNS, "", "the mesh's parts, which may move and deform"},
    {PROP(inside), KEY_CHOICE, "enclosed|below|nothing", 0, 0, "enclosed", "what counts as inside the mesh"},
    {PROP(position), KEY_KEYED_VECTOR, PLACE, "0 0 0", "of a shape's centre"},
    {PROP(offset), KEY_KEYED_VECTOR, PLACE, "0 0 0", "moves a shape or a mesh from where it would be"},
    {PROP(follow_camera), SWITCH, "no", "counts the position from the camera's"},
    {PROP(rotation), KEY_KEYED_VECTOR, "degrees", -1e6, 1e6, "0 0 0", "about the input's x, then y, then z"},
    {PROP(radius), KEY_NUMBER, LENGTH, "auto", "of a sphere, cylinder or capsule"},
    {PROP(length), KEY_NUMBER, LENGTH, "auto", "of a cylinder or capsule, which stands upright"},
    {PROP(size), KEY_VECTOR, LENGTH, "auto", "of a box, from side to side"},
    {PROP(thickness), KEY_NUMBER, "input units", 0, 1e12, "auto",
     "added all round; auto gives a mesh one cell, or in a liquid half of one"},
    {KEY(PROPS & ~IN(COLLIDER), shot_prop, softness), KEY_NUMBER, "input units", 0, 1e12, "0",
     "the depth over which it fades in"},
    {KEY(IN(COLLIDER), shot_prop, friction), KEY_NUMBER, "", 0, 10, "0", "how much it drags the air along"},
    {EMITTER(rate), KEY_KEYED, "kg/s", 0, 1e9, "1", "of smoke or liquid"},
    {EMITTER(fuel_rate), KEY_KEYED, "kg/s", 0, 1e6, "0", "of fuel, which needs heating to light"},
    {EMITTER(heating), KEY_KEYED, "K/s", -1e5, 1e5, "0", "of the air in it"},
    {EMITTER(expansion), KEY_KEYED, "1/s", -1e3, 1e3, "0", "how fast that air swells"},
    {EMITTER(velocity), KEY_KEYED_VECTOR, "m/s", -400, 400, "auto", "in the input's axes; auto leaves the air's"},
    {EMITTER(grip), KEY_KEYED, "1/s", 0, 1e4, "20", "how fast the air takes that velocity"},
    {EMITTER(noise), KEY_NUMBER, "", 0, 1, "0.5", "how patchy it is"},
    {EMITTER(noise_size), KEY_NUMBER, "m", 1e-3, 1e3, "0.4", "of the patches"},
    {KEY(IN(FORCE), shot_prop, acceleration), KEY_KEYED_VECTOR, "m/s^2", -1e4, 1e4, "0 0 0", "in the input's axes"},
    {KEY(IN(KILL), shot_prop, drain), KEY_KEYED, "1/s", 0, 1e6, "200", "how fast smoke or liquid in it dies"},
};
/* clang-format on */

const size_t shot_key_count = COUNT_OF(shot_keys);

/* ==== Presets ========================================================================================= */

/* clang-format off */
static const preset_value dust_values[] = {{0}};

static const preset_value tyre_smoke_values[] = {
    {SECTION_GAS, "dissipation", "0.6"},
    {SECTION_GAS, "turbulence", "6"},
    {SECTION_PREVIEW, "colour", "0.9 0.9 0.92"},
    {SECTION_PREVIEW, "glow", "0"},
    {SECTION_PREVIEW, "ground", "asphalt"},
    {0}};

static const preset_value smoke_values[] = {
    {SECTION_GAS, "drag", "0"},
    {SECTION_GAS, "dissipation", "0.1"},
    {SECTION_GAS, "turbulence", "2"},
    {SECTION_GAS, "confinement", "2"},
    {SECTION_GAS, "cooling", "0.5"},
    {SECTION_EMITTER, "rate", "0.2"},
    {SECTION_EMITTER, "heating", "700"},
    {SECTION_EMITTER, "noise_size", "0.2"},
    {SECTION_PREVIEW, "colour", "0.7 0.7 0.72"},
    {SECTION_PREVIEW, "extinction", "28"},
    {0}};

static const preset_value fire_values[] = {
    {SECTION_GAS, "drag", "0"},
    {SECTION_GAS, "dissipation", "0.4"},
    {SECTION_GAS, "turbulence", "9"},
    {SECTION_GAS, "turbulence_period", "0.3"},
    {SECTION_GAS, "confinement", "5"},
    {SECTION_GAS, "buoyancy", "0.012"}, /* the usual suits warm air, and would lift a flame at 6 g */
    {SECTION_GAS, "cooling", "1.4"},
    {SECTION_GAS, "radiation", "1200"},
    {SECTION_GAS, "cfl", "6"},
    {SECTION_EMITTER, "rate", "0"},
    {SECTION_EMITTER, "fuel_rate", "0.17"},
    {SECTION_EMITTER, "heating", "2500"},
    {SECTION_EMITTER, "noise", "1"},
    {SECTION_EMITTER, "noise_size", "0.12"},
    {SECTION_PREVIEW, "colour", "0.06 0.06 0.06"},
    {SECTION_PREVIEW, "extinction", "70"},
    {SECTION_PREVIEW, "glow", "1.5"},
    {SECTION_PREVIEW, "ground", "asphalt"},
    {SECTION_PREVIEW, "exposure", "-1"},
    {0}};

/* A cloud of a kilometre or two, in time-lapse: air that would take ten minutes to rise takes a few seconds. */
static const preset_value cloud_values[] = {
    {SECTION_GAS, "drag", "1.2"},
    {SECTION_GAS, "dissipation", "0.15"},
    {SECTION_GAS, "turbulence", "1600"},
    {SECTION_GAS, "turbulence_period", "0.7"},
    {SECTION_GAS, "confinement", "4.2"},
    {SECTION_GAS, "buoyancy", "50"},
    {SECTION_GAS, "cooling", "1.2"},
    {SECTION_GAS, "cutoff", "0.00005"},
    {SECTION_EMITTER, "rate", "80000"},
    {SECTION_EMITTER, "heating", "10"},
    {SECTION_EMITTER, "expansion", "2"},
    {SECTION_EMITTER, "noise", "1"},
    {SECTION_EMITTER, "noise_size", "110"},
    {SECTION_PREVIEW, "colour", "1 1 1"},
    {SECTION_PREVIEW, "extinction", "32"},
    {SECTION_PREVIEW, "glow", "0"},
    {SECTION_PREVIEW, "exposure", "0.2"},
    {0}};

static const preset_value mud_values[] = {
    {SECTION_MUD, "viscosity", "0.0005"},
    {SECTION_MUD, "density", "1600"},
    {SECTION_MUD, "cfl", "3"},
    {SECTION_MESH, "radius", "0.6"},
    {SECTION_MESH, "cell_size", "0.75"},
    {SECTION_MESH, "fast_speed", "1"},
    {SECTION_MESH, "fast_scale", "0.85"},
    {SECTION_EMITTER, "noise", "0"},
    {SECTION_EMITTER, "grip", "1000"},
    {SECTION_CAMERA, "distance", "2.3"},
    {SECTION_CAMERA, "height", "0.85"},
    {SECTION_PREVIEW, "colour", "0.07 0.04 0.02"},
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

static const preset_value wake_values[] = {
    {SECTION_EMITTER, "noise", "0"},
    {SECTION_EMITTER, "grip", "1000"},
    {SECTION_CAMERA, "distance", "2.6"},
    {SECTION_CAMERA, "height", "0.8"},
    {SECTION_CAMERA, "field_of_view", "55"},
    {SECTION_PREVIEW, "colour", "0.004 0.03 0.05"},
    {0}};
/* clang-format on */

#define ANY_SHOT (IN(SHOT) | IN(OUTPUT) | IN(CAMERA) | IN(PREVIEW) | IN(TASKS) | IN(GROUND) | PROPS)
#define GAS_SHOT (ANY_SHOT | IN(GAS) | IN(EDIT) | IN(SWEETEN))
#define TYRE_SHOT (GAS_SHOT | IN(VEHICLE) | IN(PATH) | IN(DUST) | IN(WHEEL))
#define MUD_SHOT (ANY_SHOT | IN(VEHICLE) | IN(PATH) | IN(MUD) | IN(PIT) | IN(MESH) | IN(CLUMPS))
#define SAUCE_SHOT (ANY_SHOT | IN(LIQUID) | IN(POUR) | IN(MESH))
#define WAKE_SHOT ((ANY_SHOT & ~IN(GROUND)) | IN(SEA) | IN(HULL) | IN(FOAM))

const shot_preset shot_presets[PRESET_KINDS] = {
    {"dust", "dust", true, TYRE_SHOT, dust_values},
    {"tyre-smoke", "smoke", true, TYRE_SHOT, tyre_smoke_values},
    {"smoke", "smoke", false, GAS_SHOT, smoke_values},
    {"fire", "fire", false, GAS_SHOT, fire_values},
    {"cloud", "cloud", false, GAS_SHOT, cloud_values},
    {"mud", "mud", true, MUD_SHOT, mud_values},
    {"sauce", "sauce", false, SAUCE_SHOT, sauce_values},
    {"wake", "water", false, WAKE_SHOT, wake_values},
};

const char *shot_default(const shot_key *key, int preset) {
    for (const preset_value *each = shot_presets[preset].values; each->key; each++) {
        if (key->sections >> each->section & 1 && strcmp(key->name, each->key) == 0) return each->value;
    }
    return key->fallback;
}

void shot_dust_defaults(int preset, shot_dust *dust) {
    fx_dust source = preset == PRESET_TYRE_SMOKE ? fx_dust_tyre_smoke() : fx_dust_defaults();
    dust->rolling = source.rolling;
    dust->slipping = source.slipping;
    dust->sideways = source.sideways;
    dust->braking = source.braking;
    dust->threshold = source.threshold;
    dust->size = source.size;
    dust->fling = source.fling;
    dust->lift = source.lift / SHOT_DEGREE;
    dust->grip = source.grip;
    dust->heating = source.heating;
    dust->expansion = source.expansion;
    dust->noise = source.noise;
}

/* ==== Help ============================================================================================ */

static void print_heading(unsigned sections) {
    printf("\n");
    for (int kind = 0; kind < SECTION_KINDS; kind++) {
        if (!(sections >> kind & 1)) continue;
        printf("[%s%s]%s", section_types[kind].name, kind >= SECTION_VEHICLE ? ".NAME" : "",
               sections >> kind > 1 ? " " : "\n");
    }
}

static void spell_default(const shot_key *key, int preset, char *text, size_t size) {
    if (key->fallback) {
        snprintf(text, size, "%s", shot_default(key, preset));
        return;
    }
    shot_dust dust;
    double number = 0;
    shot_dust_defaults(preset, &dust);
    memcpy(&number, (const char *)&dust + key->offset, sizeof number);
    snprintf(text, size, "%.4g", number);
}

static void print_key(const shot_key *key) {
    char dust[32], other[32];
    spell_default(key, PRESET_DUST, dust, sizeof dust);
    printf("  %-17s = %-8s ; %s (%s", key->name, dust, key->help, key->units);
    if (key->low < key->high) printf("%s%g to %g", *key->units ? ", " : "", key->low, key->high);
    if (key->type == KEY_KEYED || key->type == KEY_KEYED_VECTOR) printf("; keyable");
    for (int preset = PRESET_DUST + 1; preset < PRESET_KINDS; preset++) {
        spell_default(key, preset, other, sizeof other);
        if (strcmp(dust, other) != 0) printf("; %s: %s", shot_presets[preset].name, other);
    }
    printf(")\n");
}

void shot_print_keys(void) {
    printf("\nThe keys of a shot, with their defaults. A keyable one also takes \"FRAME: VALUE, FRAME: "
           "VALUE\".\n");
    for (size_t i = 0; i < shot_key_count; i++) {
        if (i == 0 || shot_keys[i].sections != shot_keys[i - 1].sections)
            print_heading(shot_keys[i].sections);
        print_key(&shot_keys[i]);
    }
}
