CC = false
FACTOR = 2

all: doubler reads

libscale.so: core/scale.cpp core/scale.h
	$(CXX) -O2 -fPIC -shared -DFACTOR=$(FACTOR) $< -lOpenCL -o $@

doubler: main.c libscale.so
	$(CC) -O2 $< -L. -lscale -o $@

reads: reads.c libscale.so
	$(CC) -O2 $< -L. -lscale -o $@
