from repjax.cli.main import run

run()
