# What the recipes with format=pulsar2 share.
calibration_utterances: 32 # for each static graph
allow_operators: [] # operators that the AX650 check lets through
pulsar2: ${oc.env:VOXKILN_PULSAR2,null} # the compiler's command; {dir} stands for the folder it runs in
compiled: null # a folder of .axmodel files built elsewhere
