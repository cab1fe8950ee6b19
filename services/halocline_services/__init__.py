"""Halocline's services, the host that runs them, and the command line.

`stages` do the work, and `pipeline` finds and joins them. `host` runs them live, and `analysis` on files.
`alarms` turns their findings into events, which `gateway` and `links` serve. `settings`, `credentials`,
`broker` and `cli` set it all up. A plug-in needs none of this: it imports `halocline.stages`.
"""
