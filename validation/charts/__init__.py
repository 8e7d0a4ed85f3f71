"""A panel for each check. Each draws on the axes that it is given, and returns the figures to quote."""

from validation.charts import rescue, rigs, smell, sound, touch, vision

SHEETS = {
    "touch": ((3, 3), touch.PANELS),
    "sound": ((3, 3), sound.PANELS),
    "smell": ((4, 3), smell.PANELS),
    "vision": ((2, 3), vision.PANELS),
    "rigs": ((2, 4), rigs.PANELS),
    "rescue": ((1, 4), rescue.PANELS),
}
