from _shardsmith_command import main

main()
