from zaptree.cli import app

app(prog_name="zaptree")
