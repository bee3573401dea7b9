from prospect.cli import app

app(prog_name="prospect")
