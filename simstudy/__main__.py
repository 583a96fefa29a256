from simstudy._cli.main import start

raise SystemExit(start())
