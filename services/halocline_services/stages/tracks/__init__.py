"""The site's stage: all sensors' findings and AIS in; tracks and the chart out.

`stage` runs `halocline.site`. `scanning` makes its input, `charting` and `layers` its output, and `archive`
keeps the past charts.
"""
