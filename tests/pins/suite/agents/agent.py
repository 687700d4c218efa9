async def solve(instruction, tools, trial):
    await tools["shell"](command="cat words.txt")
    trial.spend(input_tokens=3, output_tokens=2, cost=0.01)
    return f"{trial.options['word']} there."
