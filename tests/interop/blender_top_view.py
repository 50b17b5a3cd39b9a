"""Renders a y-up volume from above with Cycles, and saves the picture's rows of RGBA, the lowest first.

    blender -b -P blender_top_view.py -- VDB OUT.npy PIXELS METRES_PER_UNIT EXTINCTION X Z WIDTH

The picture is centred on (X, Z) and is WIDTH across, in file units. It has x to the right and z downward.
"""

import math
import sys

import bpy
import numpy as np

source, result, *numbers = sys.argv[sys.argv.index("--") + 1 :]
pixels, unit, extinction, x, z, width = map(float, numbers)

bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.cycles.samples = 16
scene.cycles.filter_width = 0.01  # each pixel looks straight down its centre
scene.cycles.use_denoising = False
scene.render.resolution_x = scene.render.resolution_y = int(pixels)
scene.render.film_transparent = True
scene.render.image_settings.file_format = "OPEN_EXR"
scene.render.filepath = result + ".exr"

material = bpy.data.materials.new("dust")
material.use_nodes = True
nodes = material.node_tree.nodes
nodes.remove(nodes["Principled BSDF"])
shader = nodes.new("ShaderNodeVolumePrincipled")
shader.inputs["Density"].default_value = extinction
material.node_tree.links.new(shader.outputs["Volume"], nodes["Material Output"].inputs["Volume"])

volume = bpy.data.volumes.new("dust")
volume.filepath = source
volume.render.space = "WORLD"
volume.render.clipping = 0
volume.materials.append(material)
dust = bpy.data.objects.new("dust", volume)
dust.rotation_euler = (math.pi / 2, 0, 0)
dust.scale = (unit, unit, unit)
scene.collection.objects.link(dust)

bpy.ops.object.light_add(type="SUN")
bpy.context.object.data.energy = 10
bpy.ops.object.camera_add(location=(x * unit, -z * unit, 50))
scene.camera = bpy.context.object
scene.camera.data.type = "ORTHO"
scene.camera.data.ortho_scale = width * unit

bpy.ops.render.render(write_still=True)
picture = bpy.data.images.load(scene.render.filepath)
np.save(result, np.array(picture.pixels).reshape(int(pixels), int(pixels), 4))
