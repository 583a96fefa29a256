from simstudy._cli.main import main

raise SystemExit(main())
