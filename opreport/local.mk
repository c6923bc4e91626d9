noinst_LIBRARIES += opreport/libreport.a
opreport_libreport_a_SOURCES = \
	opreport/profile/call_graph.cc opreport/profile/call_graph.h \
	opreport/profile/columns.cc opreport/profile/columns.h \
	opreport/profile/difference.cc opreport/profile/difference.h \
	opreport/profile/domain_profile.cc opreport/profile/domain_profile.h \
	opreport/profile/events.cc opreport/profile/events.h \
	opreport/profile/order.cc opreport/profile/order.h \
	opreport/profile/process_profile.cc opreport/profile/process_profile.h \
	opreport/profile/source_profile.cc opreport/profile/source_profile.h \
	opreport/profile/stack_profile.cc opreport/profile/stack_profile.h \
	opreport/profile/summary.cc opreport/profile/summary.h \
	opreport/profile/symbol_profile.cc opreport/profile/symbol_profile.h \
	opreport/render/annotation.cc opreport/render/annotation.h \
	opreport/render/archive.cc opreport/render/archive.h \
	opreport/render/assembly_listing.cc opreport/render/assembly_listing.h \
	opreport/render/domain_tables.cc opreport/render/domain_tables.h \
	opreport/render/exports.cc opreport/render/exports.h opreport/render/pprof.cc \
	opreport/render/gmon.cc opreport/render/gmon.h \
	opreport/render/heading.cc opreport/render/heading.h \
	opreport/render/html.cc opreport/render/html.h \
	opreport/render/output.cc opreport/render/output.h \
	opreport/render/output_tree.cc opreport/render/output_tree.h \
	opreport/render/source_listing.cc opreport/render/source_listing.h \
	opreport/render/tables.cc opreport/render/tables.h \
	opreport/render/text.cc opreport/render/text.h \
	opreport/render/xml.cc opreport/render/xml.h \
	opreport/render/xml_preamble.cc opreport/render/xml_preamble.h \
	opreport/render/xml_writer.cc opreport/render/xml_writer.h \
	opreport/select/baseline.cc opreport/select/baseline.h \
	opreport/select/confined.cc opreport/select/confined.h \
	opreport/select/domain.cc opreport/select/domain.h \
	opreport/select/feedback.h \
	opreport/select/image.cc opreport/select/image.h \
	opreport/select/locator.cc opreport/select/locator.h \
	opreport/select/losses.cc opreport/select/losses.h \
	opreport/select/matcher.cc opreport/select/matcher.h \
	opreport/select/paths.cc opreport/select/paths.h \
	opreport/select/precision.cc opreport/select/precision.h \
	opreport/select/profile_spec.cc opreport/select/profile_spec.h \
	opreport/select/selection.cc opreport/select/selection.h \
	opreport/select/session.cc opreport/select/session.h \
	opreport/select/session_set.cc opreport/select/session_set.h \
	opreport/select/source_finder.cc opreport/select/source_finder.h \
	opreport/symbols/bfd_reader.cc opreport/symbols/bfd_reader.h \
	opreport/symbols/binary.cc opreport/symbols/binary.h \
	opreport/symbols/debuginfod.cc opreport/symbols/debuginfod.h \
	opreport/symbols/decompress.cc opreport/symbols/decompress.h \
	opreport/symbols/demangle.cc opreport/symbols/demangle.h \
	opreport/symbols/dwarf_lines.cc opreport/symbols/dwarf_lines.h \
	opreport/symbols/elf_object.cc opreport/symbols/elf_object.h \
	opreport/symbols/file_finder.cc opreport/symbols/file_finder.h \
	opreport/symbols/line_reader.h \
	opreport/symbols/objdump.cc opreport/symbols/objdump.h \
	opreport/symbols/simplify.cc opreport/symbols/simplify.h \
	opreport/symbols/symbol_table.cc opreport/symbols/symbol_table.h \
	opreport/symbols/symbolizer.cc opreport/symbols/symbolizer.h \
	opreport/tool.cc opreport/tool.h

AM_CPPFLAGS += $(LIBDW_CFLAGS) $(ZLIB_CFLAGS) $(LZMA_CFLAGS) $(ZSTD_CFLAGS) $(DEBUGINFOD_CFLAGS)
REPORT_LIBS = $(BFD_LIBS) $(LIBDW_LIBS) $(ZLIB_LIBS) $(LZMA_LIBS) $(ZSTD_LIBS)
LIBREPORT = opreport/libreport.a $(LIBOP) $(REPORT_LIBS)

bin_PROGRAMS += bin/opreport
bin_opreport_SOURCES = \
	opreport/export.cc opreport/export.h \
	opreport/opreport.cc \
	opreport/request.cc opreport/request.h \
	opreport/watch.cc opreport/watch.h
bin_opreport_LDADD = $(LIBREPORT)

# The page of --format=html, as one string. A line "@NAME@" stands for that file.
page = $(srcdir)/opreport/render/page
page_parts = $(page)/page.html $(page)/page.css $(page)/tree.js $(page)/flame.js $(page)/page.js
EXTRA_DIST += opreport/render/page
CLEANFILES += opreport/render/page.inc
opreport/render/page.inc: $(page_parts)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { printf 'R"page('; while IFS= read -r line; do case $$line in \
	  @*@) cat "$(page)/`echo $$line | tr -d @`" ;; *) printf '%s\n' "$$line" ;; esac; \
	done <$(page)/page.html; echo ')page"'; } >$@
html_object = opreport/render/html.$(OBJEXT)
$(html_object): opreport/render/page.inc

bin_PROGRAMS += bin/opannotate
bin_opannotate_SOURCES = opreport/opannotate.cc
bin_opannotate_LDADD = $(LIBREPORT)

bin_PROGRAMS += bin/oparchive
bin_oparchive_SOURCES = opreport/oparchive.cc
bin_oparchive_LDADD = $(LIBREPORT)

bin_PROGRAMS += bin/opgprof
bin_opgprof_SOURCES = opreport/opgprof.cc
bin_opgprof_LDADD = $(LIBREPORT)

bin_PROGRAMS += bin/opimport
bin_opimport_SOURCES = opreport/opimport.cc
bin_opimport_LDADD = $(LIBREPORT)
