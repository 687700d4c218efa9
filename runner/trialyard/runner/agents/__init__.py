"""The kinds of agent: `model`, `python`, `http`, `command` and `scripted`. Each is one subclass of `base.Agent`.

Reading a plan imports the module of each kind in it. So those five import little, and load the rest when they run.
"""
