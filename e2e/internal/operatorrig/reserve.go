package operatorrig

// ReservePort keeps a port on loopback for another Go program, until release is called.
func ReservePort() (number int32, release func() error, _ error) {
	reserved, err := reservePort()
	return reserved.number, reserved.release, err
}
