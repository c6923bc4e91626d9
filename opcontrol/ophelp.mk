bin_PROGRAMS += bin/ophelp
bin_ophelp_SOURCES = opcontrol/ophelp.cc
bin_ophelp_LDADD = $(LIBOP)
