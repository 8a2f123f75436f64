# Under a cluster profile, only the GPU rules leave this machine, and only they are tried again.

for stage in workflow.rules:
    if stage.name not in GPU_RULES:
        workflow.localrules(stage.name)
        stage.restart_times = 0
