/* The keys of a gas, and the presets that feed one from emitters. */
#include "../../fx_advect.h"
#include "shot_keys.h"

#define GAS(field) KEY(IN(GAS), shot_gas, field)
#define EDIT(field) KEY(IN(EDIT), shot_edit, field)
#define SWEETEN(field) KEY(IN(SWEETEN), shot_sweeten, field)

/* clang-format off */
const shot_key gas_keys[] = {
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
    {SWEETEN(steps), KEY_WHOLE, "", 1, FX_SWEETEN_STEP_LIMIT, "4", "more draw finer wisps, and stray further"},
    {SWEETEN(strength), KEY_NUMBER, "", 0, FX_SWEETEN_STRENGTH_LIMIT, "1", "scales the detail"},
    {SWEETEN(noise), SWITCH, "no", "adds a noise field to the gas's own eddies"},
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
/* clang-format on */

const shot_preset smoke_preset = {"smoke", "smoke", false, GAS_SHOT, smoke_values};
const shot_preset fire_preset = {"fire", "fire", false, GAS_SHOT, fire_values};
const shot_preset cloud_preset = {"cloud", "cloud", false, GAS_SHOT, cloud_values};
