# Each folder ARCH/CPU is installed as it is, so a new table needs no line here.
EXTRA_DIST += events/i386 events/x86-64

install-data-local:
	cd '$(top_srcdir)/events' && for table in */*/; do \
	  $(MKDIR_P) "$(DESTDIR)$(oprofiledatadir)/$$table" && \
	  $(INSTALL_DATA) "$${table}events" "$${table}unit_masks" \
	    "$(DESTDIR)$(oprofiledatadir)/$$table" || exit; \
	done

uninstall-local:
	cd '$(top_srcdir)/events' && for table in */*/; do \
	  rm -f "$(DESTDIR)$(oprofiledatadir)/$${table}events" \
	    "$(DESTDIR)$(oprofiledatadir)/$${table}unit_masks"; \
	done
