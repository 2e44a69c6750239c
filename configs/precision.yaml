# What the recipes with precision=fp16, int8 or auto share. Each sets its own `budget`.
prefer: size # what precision=auto spends the budget on first: size or speed
